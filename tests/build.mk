# The programs that only tests and the benchmark need.

build/sanitized/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(SANITIZERS) -O1 -g -MD -MP -c $< -o $@

build/vmprof-bpf-sanitized: $(OBJECTS:%=build/sanitized/%)
	$(CC) $(SANITIZERS) $^ $(LIBRARIES) -o $@

build/walk-case: build/sanitized/tests/replay/walk_case.o $(LIBRARY_OBJECTS:%=build/sanitized/%)
	$(CC) $(SANITIZERS) $^ $(LIBRARIES) -o $@

build/unit-tests: $(patsubst %,build/sanitized/%,$(LIBRARY_OBJECTS) $(UNIT_SOURCES:.c=.o))
	$(CC) $(SANITIZERS) $^ $(LIBRARIES) -lcmocka -o $@

unit: build/unit-tests
	G_SLICE=always-malloc G_DEBUG=fatal-warnings build/unit-tests

build/fuzzing/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CLANG) $(HOST_FLAGS) $(SANITIZERS) -fsanitize=fuzzer-no-link -O1 -g -MD -MP -c $< -o $@

build/fuzz-%: build/fuzzing/tests/fuzz/%.o $(LIBRARY_OBJECTS:%=build/fuzzing/%)
	$(CLANG) $(SANITIZERS) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

fuzzers: $(patsubst tests/fuzz/%.c,build/fuzz-%,$(wildcard tests/fuzz/*.c))

build/floor: tools/bench/floor.c build/generated/floor.skel.h
	$(CC) $(HOST_FLAGS) $(CFLAGS) $< -lbpf -o $@
