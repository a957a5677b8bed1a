/* The Dart VM: its JIT, AOT snapshots and compiled executables. */
#include "vmmap/dart/adapter.h"

#include <glib.h>
#include <unistd.h>

#include "vmmap/dart/frames.h"
#include "vmmap/dart/layout.h"
#include "vmmap/dart/names.h"
#include "vmmap/dart/symbol_file.h"
#include "vmmap/dart/tables.h"

/* Every VM binary exports this, compiled executables included. */
#define THREAD_ACCESSOR "Dart_CurrentIsolate"
#define MAX_GO_BETWEENS 5
#define PERF_MAP_FLAG "--generate-perf-events-symbols"
#define LAUNCHER_FLAG "--executable_name="
#define RESOLVED_LAUNCHER_FLAG "--resolved_executable_name="

struct dart_vm {
	struct vm vm; /* first, so that the two pointers convert */
	struct target_mapping binary;
	struct span accessor;
	struct dart_layout layout;
	struct dart_tables *tables;
	struct dart_symbol_file *symbols;
	bool looked_for_symbols, is_jit;
};

static struct vm *recognise(struct target *target, const struct target_mapping *mapping)
{
	struct span accessor;

	if (!target->find_symbol(target, mapping->span.start, SYMBOL_EXPORTED, THREAD_ACCESSOR,
				 &accessor) ||
	    !span_contains(mapping->span, accessor.start))
		return NULL;

	struct dart_vm *dart = g_new(struct dart_vm, 1);

	*dart = (struct dart_vm){
		.vm = { .adapter = &dart_adapter, .target = target, .name = "dart" },
		.binary = *mapping,
		.accessor = accessor,
	};
	dart->binary.path = g_strdup(mapping->path);
	return &dart->vm;
}

static void free_vm(struct vm *vm)
{
	struct dart_vm *dart = (struct dart_vm *)vm;

	g_free((char *)dart->binary.path);
	dart_tables_free(dart->tables);
	g_clear_pointer(&dart->symbols, g_rc_box_release);
	g_free(dart);
}

static bool has_symbol(const struct vm *vm, uint64_t address, enum symbol_scope scope,
		       const char *name)
{
	struct span unused;

	return vm->target->find_symbol(vm->target, address, scope, name, &unused);
}

/* Code is Dart's if it is in an AOT snapshot, or in no ELF file at all. */
static bool is_managed(const struct vm *vm, const struct target_mapping *mapping)
{
	uint64_t at = mapping->span.start;

	if (!mapping->is_elf)
		return true;
	return has_symbol(vm, at, SYMBOL_EXPORTED, "_kDartIsolateSnapshotInstructions") ||
	       has_symbol(vm, at, SYMBOL_EXPORTED, "_kDartSnapshotBuildId");
}

static struct span managed_code(const struct vm *vm, const struct target_mapping *mapping)
{
	return is_managed(vm, mapping) ? mapping->span : (struct span){ 0 };
}

static void shift_entry_stub(struct dart_layout *layout, uint64_t by)
{
	layout->descriptor.entries.start += by;
	layout->descriptor.entries.end += by;
}

/* A JIT generates its stubs anew in each process, but a snapshot's are in the file. */
static const char *find_stubs_in(struct dart_vm *dart, const struct target_mapping *code)
{
	struct target *target = dart->vm.target;
	struct dart_layout *layout = target->recall(target, code->span.start, "dart layout");
	const char *problem = NULL;

	if (!layout) {
		layout = g_rc_box_new0(struct dart_layout);
		problem = dart_find_thread_fields(target, code->span, layout);
		shift_entry_stub(layout, -code->bias);
		if (!problem)
			target->remember(target, code->span.start, "dart layout", layout, NULL);
	}
	dart->layout = *layout;
	shift_entry_stub(&dart->layout, code->bias);
	g_rc_box_release(layout);
	return problem;
}

static const char *find_stubs(struct dart_vm *dart, struct target_mapping *stubs)
{
	struct target *target = dart->vm.target;
	const char *problem = dart_no_stubs;

	for (uint64_t at = 0; problem && target->next_mapping(target, at, stubs);) {
		at = stubs->span.end;
		/* A JIT snapshot is large, and has no stubs. */
		if (!is_managed(&dart->vm, stubs) ||
		    (!stubs->is_elf && g_str_has_suffix(stubs->path, ".snapshot")))
			continue;

		const char *here = find_stubs_in(dart, stubs);

		if (here != dart_no_stubs)
			problem = here;
	}
	return problem;
}

static char *describe(const struct dart_vm *dart, const struct target_mapping *stubs)
{
	const char *version = dart_version(dart->tables);
	const char *mode = "JIT";

	if (stubs->is_elf)
		mode = strcmp(stubs->path, dart->binary.path) ? "AOT snapshot" : "AOT executable";
	return g_strdup_printf("Dart %s%s%s", version ?: "", version ? " " : "", mode);
}

static const char *attach(struct vm *vm)
{
	struct dart_vm *dart = (struct dart_vm *)vm;
	struct target_mapping stubs;
	const char *problem = find_stubs(dart, &stubs);

	if (!problem)
		problem = dart_find_thread_slot(vm->target, dart->accessor, &dart->layout);
	/* Once there are stubs, the static initialisers that fill the tables have run. */
	if (!problem)
		problem = dart_tables_read(vm->target, &dart->binary, dart->layout.dart_tag,
					   &dart->tables);
	if (problem)
		return problem;

	vm->descriptor = dart->layout.descriptor;
	vm->description = describe(dart, &stubs);
	vm->managed_tag = dart_tag_name(dart->tables, dart->layout.dart_tag);
	dart->is_jit = !stubs.is_elf;
	return NULL;
}

static struct vm_name code_map_name(const struct vm *vm, const char *raw)
{
	return (struct vm_name){ .function = dart_name_from_perf_map(raw) };
}

static char *symbol_name(const struct vm *vm, uint64_t address, const char *raw)
{
	if (has_symbol(vm, address, SYMBOL_ANY, "Stub_InvokeDartCode"))
		return dart_name_from_assembler_symbol(raw);
	return dart_name_from_symbol(raw);
}

static struct dart_symbol_file *read_symbol_file(const struct dart_vm *dart)
{
	struct target *target = dart->vm.target;
	struct dart_symbol_file *file =
		target->recall(target, dart->accessor.start, "dart symbols");
	uint64_t accessor = dart->accessor.start - dart->binary.bias;
	int fd = file ? -1 : target->open_beside(target, dart->accessor.start, ".sym");

	if (fd < 0)
		return file;
	file = dart_symbol_file_read(fd);
	close(fd);
	/* The SDK may have been upgraded under the running VM. */
	if (file && g_strcmp0(dart_symbol_file_find(file, accessor), THREAD_ACCESSOR) != 0)
		g_clear_pointer(&file, g_rc_box_release);
	if (file)
		target->remember(target, dart->accessor.start, "dart symbols", file, NULL);
	return file;
}

static const char *own_symbol(struct vm *vm, uint64_t address)
{
	struct dart_vm *dart = (struct dart_vm *)vm;

	if (!span_contains(dart->binary.span, address))
		return dart_is_trampoline(vm->target, address) ? "stub FfiCallbackTrampoline"
							       : NULL;
	if (!dart->looked_for_symbols)
		dart->symbols = read_symbol_file(dart);
	dart->looked_for_symbols = true;
	return dart->symbols ? dart_symbol_file_find(dart->symbols, address - dart->binary.bias)
			     : NULL;
}

/* The `dart` launcher execs dartvm and passes its own name along; users know the launcher. */
static char **command_with_code_map(char *const *argv)
{
	g_autoptr(GStrvBuilder) command = g_strv_builder_new();
	const char *program = argv[0];

	for (char *const *arg = argv + 1; *arg && **arg == '-'; arg++) {
		if (g_str_has_prefix(*arg, LAUNCHER_FLAG))
			program = *arg + strlen(LAUNCHER_FLAG);
	}
	g_strv_builder_add_many(command, program, PERF_MAP_FLAG, NULL);
	for (char *const *arg = argv + 1; *arg; arg++) {
		if (!g_str_has_prefix(*arg, LAUNCHER_FLAG) &&
		    !g_str_has_prefix(*arg, RESOLVED_LAUNCHER_FLAG))
			g_strv_builder_add(command, *arg);
	}
	return g_strv_builder_end(command);
}

static char *advise(const struct vm *vm, const struct vm_launch *launch, bool has_code_map)
{
	if (has_code_map || !((const struct dart_vm *)vm)->is_jit ||
	    g_strv_contains((const char *const *)launch->arguments, PERF_MAP_FLAG))
		return NULL;

	g_auto(GStrv) words = command_with_code_map(launch->arguments);
	g_autofree char *command = vm_shell_words(words);

	return g_strconcat(
		"has no perf map, so its JIT code is [unknown]. To name it, start it as: ", command,
		NULL);
}

/* A tag is a small id, or else the address of the function that Dart code called. */
static bool decode_tag(const struct vm *vm, uint64_t tag, bool has_exit_frame,
		       struct vm_activity *activity)
{
	const struct dart_vm *dart = (const struct dart_vm *)vm;
	const char *name = dart_tag_name(dart->tables, tag);
	struct target_mapping code;

	if (name) {
		*activity = (struct vm_activity){
			.kind = tag == dart->layout.dart_tag ? VM_RUNS_MANAGED_CODE : VM_WORKS,
			.tag = name,
		};
		return true;
	}
	if (!target_mapping_at(vm->target, tag, &code))
		return false;

	const struct dart_entry *entry = dart_entry_at(dart->tables, tag);

	/* memmove and sin are leaf runtime entries, but FFI can call them too. */
	if (entry && entry->kind == DART_LEAF_RUNTIME && has_exit_frame &&
	    !span_contains(dart->binary.span, tag))
		entry = NULL;
	*activity = (struct vm_activity){
		.kind = VM_RUNS_ENTRY,
		.tag = entry && entry->kind != DART_NATIVE ? "Runtime" : "Native",
		.entry_address = tag,
		.entry_name = entry ? entry->name : NULL,
	};
	return true;
}

static bool decode(struct vm *vm, const struct vm_reading *reading, struct vm_activity *activity)
{
	return decode_tag(vm, reading->words[0], reading->exit_fp, activity);
}

static enum vm_frame frame_at(const struct vm *vm, struct span function, uint64_t pc)
{
	return dart_frame_at(vm->target, function, pc);
}

static bool is_leaf_call_return(const struct vm *vm, uint64_t address)
{
	return dart_is_leaf_call_return(vm->target, &((const struct dart_vm *)vm)->layout, address);
}

static struct unwind_rule trampoline_rule(const struct vm *vm, uint64_t return_address)
{
	return dart_trampoline_rule(vm->target, return_address);
}

/* A native's first call in AOT goes through the function that links it, which is then the tag. */
static void refine(const struct vm *vm, const struct vm_native_run *run,
		   struct vm_activity *activity)
{
	const struct dart_vm *dart = (const struct dart_vm *)vm;

	for (unsigned i = 0; i < MIN(run->count, MAX_GO_BETWEENS); i++) {
		if (activity->kind != VM_RUNS_ENTRY || activity->entry_name ||
		    !span_contains(dart->binary.span, activity->entry_address))
			return;

		uint64_t address = run->frames[i].address;
		uint64_t start = span_contains(dart->binary.span, address)
					 ? dart_function_start(vm->target, address)
					 : 0;

		if (dart_entry_at(dart->tables, start))
			decode_tag(vm, start, true, activity);
	}
}

const struct vm_adapter dart_adapter = {
	.reads_x86_code = true,
	.recognise = recognise,
	.free = free_vm,
	.attach = attach,
	.decode = decode,
	.managed_code = managed_code,
	.code_map_name = code_map_name,
	.symbol_name = symbol_name,
	.own_symbol = own_symbol,
	.advise = advise,
	.frame_at = frame_at,
	.refine = refine,
	.is_leaf_call_return = is_leaf_call_return,
	.trampoline_rule = trampoline_rule,
};
