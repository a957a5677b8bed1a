# make            builds build/vmprof-bpf
# sudo make deps  installs what that needs
# sudo make demo | test | bench | fuzz | lint   install what they need, and run
# make unit       runs the unit tests, which need no root

PREFIX ?= /usr/local
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool)
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
FUZZ_SECONDS ?= 600
VERSION := 0.1.0

PACKAGES := libbpf libdw libelf liblzma zlib glib-2.0 libprotobuf-c ncursesw
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wno-unused-parameter \
	-Wno-missing-field-initializers $(if $(WERROR),-Werror)
HOST_FLAGS = -std=gnu11 -D_GNU_SOURCE -DVERSION=\"$(VERSION)\" -I. -isystem build/generated $(WARNINGS) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(PACKAGES)))
BPF_FLAGS = -target bpf -mcpu=v3 -D__TARGET_ARCH_x86 -I. $(WARNINGS) \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)
HARDENING := -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fno-omit-frame-pointer
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
LIBRARIES = $(shell pkg-config --libs $(PACKAGES)) -liberty -lZydis -lm

SOURCES := $(filter-out vmmap/lib/%,$(wildcard vmmap/*.c vmmap/*/*.c user/*.c user/*/*.c))
GENERATED := build/generated/tick.skel.h build/generated/pprof.pb-c.h
OBJECTS := $(SOURCES:.c=.o) user/output/assets.o build/generated/pprof.pb-c.o
LIBRARY_OBJECTS := $(filter-out %/main.o,$(OBJECTS))
UNIT_SOURCES := $(wildcard tests/unit/*.c)

.PHONY: all install clean deps demo test unit bench fuzz fuzzers lint check-tools
.DELETE_ON_ERROR:
.SECONDARY:

all: build/vmprof-bpf build/libvmmap.so.1 build/libvmmap.a build/tinyvm

build/vmprof-bpf: $(OBJECTS:%=build/release/%)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-z,now $^ $(LIBRARIES) -o $@

build/vmmap.o: vmmap/lib/vmmap.c $(wildcard vmmap/lib/*.h)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -I. -fPIC $(WARNINGS) $(HARDENING) $(CFLAGS) -c $< -o $@

build/libvmmap.so.1: build/vmmap.o
	$(CC) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,now,-z,nodelete $< -o $@

build/libvmmap.a: build/vmmap.o
	$(AR) rcs $@ $<

build/tinyvm: $(wildcard examples/tinyvm/*) build/libvmmap.a
	$(CC) -Ivmmap/lib $(WARNINGS) $(CFLAGS) $(LDFLAGS) $(filter %.c %.a,$^) -o $@

build/release/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(HARDENING) $(CFLAGS) -MD -MP -c $< -o $@

build/sanitized/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(SANITIZERS) -O1 -g -MD -MP -c $< -o $@

build/%/user/output/assets.o: user/output/assets.S $(shell find user/output/assets -type f)
	@mkdir -p $(@D)
	$(CC) -c $< -o $@

build/generated/tick.bpf.o: bpf/tick.bpf.c $(wildcard bpf/*.h) | check-tools
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -O2 -g -c $< -o $@.debug
	$(BPFTOOL) gen object $@ $@.debug

build/generated/tick.skel.h: build/generated/tick.bpf.o
	$(BPFTOOL) gen skeleton $< name tick_bpf > $@

build/generated/pprof.pb-c.c build/generated/pprof.pb-c.h &: user/profile/pprof.proto | check-tools
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

check-tools:
	@test -n "$(BPFTOOL)" && command -v $(CLANG) >/dev/null && command -v protoc-c >/dev/null && \
		pkg-config --exists $(PACKAGES) || \
		{ echo "Build tools or libraries are missing: run 'sudo make deps'." >&2; exit 1; }

build/unit-tests: $(patsubst %,build/sanitized/%,$(LIBRARY_OBJECTS) $(UNIT_SOURCES:.c=.o))
	$(CC) $(SANITIZERS) $^ $(LIBRARIES) -lcmocka -o $@

build/walk-case: build/sanitized/tests/replay/walk_case.o $(LIBRARY_OBJECTS:%=build/sanitized/%)
	$(CC) $(SANITIZERS) $^ $(LIBRARIES) -o $@

build/vmprof-bpf-sanitized: $(OBJECTS:%=build/sanitized/%)
	$(CC) $(SANITIZERS) $^ $(LIBRARIES) -o $@

build/fuzzing/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CLANG) $(HOST_FLAGS) $(SANITIZERS) -fsanitize=fuzzer-no-link -O1 -g -MD -MP -c $< -o $@

build/fuzz-%: build/fuzzing/tests/fuzz/%.o $(LIBRARY_OBJECTS:%=build/fuzzing/%)
	$(CLANG) $(SANITIZERS) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

fuzzers: $(patsubst tests/fuzz/%.c,build/fuzz-%,$(wildcard tests/fuzz/*.c))

install: all
	install -D build/vmprof-bpf $(DESTDIR)$(PREFIX)/bin/vmprof-bpf
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/man/man1 docs/vmprof-bpf.1
	install -Dm644 tools/completion.bash \
		$(DESTDIR)$(PREFIX)/share/bash-completion/completions/vmprof-bpf
	install -Dm644 -t $(DESTDIR)$(PREFIX)/include vmmap/lib/vmmap.h
	install -Dm644 -t $(DESTDIR)$(PREFIX)/lib build/libvmmap.so.1 build/libvmmap.a
	ln -sf libvmmap.so.1 $(DESTDIR)$(PREFIX)/lib/libvmmap.so
	install -d $(DESTDIR)$(PREFIX)/lib/pkgconfig
	sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' vmmap/lib/vmmap.pc.in \
		> $(DESTDIR)$(PREFIX)/lib/pkgconfig/vmmap.pc
	install -d $(DESTDIR)$(PREFIX)/lib/systemd/system
	sed 's|@PREFIX@|$(PREFIX)|' tools/vmprof-bpf.service.in \
		> $(DESTDIR)$(PREFIX)/lib/systemd/system/vmprof-bpf.service

clean:
	rm -rf build

deps:
	@tools/install-packages build

# Under sudo, whatever lands in the checkout is made by its owner, so plain make keeps working.
BUILD_AS_OWNER = tools/as-owner $(MAKE) --no-print-directory -s -j$$(nproc) WERROR=$(WERROR)

demo:
	@tools/install-packages build
	@$(BUILD_AS_OWNER) all
	@tools/demo

unit: build/unit-tests
	G_SLICE=always-malloc G_DEBUG=fatal-warnings build/unit-tests

test:
	@tools/install-packages build test
	@$(BUILD_AS_OWNER) all build/vmprof-bpf-sanitized build/walk-case unit
	@DART_SDKS="$${DART_SDKS-$$(tools/find-vm dart all)}" NODES="$${NODES-$$(tools/find-vm node all)}" \
		PYTHONS="$${PYTHONS-$$(tools/find-vm python all)}" $(PYTHON) -B -m pytest $(PYTEST_FLAGS)

bench:
	@tools/install-packages build bench
	@$(BUILD_AS_OWNER) all
	@$(PYTHON) -B tools/bench.py $(BENCH)

fuzz:
	@tools/install-packages build fuzz
	@$(BUILD_AS_OWNER) all fuzzers
	@tools/as-owner tools/fuzz $(FUZZ_SECONDS)

lint:
	@tools/install-packages build test lint
	@$(BUILD_AS_OWNER) all
	@HOST_FLAGS='$(subst \,,$(HOST_FLAGS)) -Ivmmap/lib' BPF_FLAGS="$(BPF_FLAGS)" tools/lint

-include $(shell find build -name '*.d' 2>/dev/null)
