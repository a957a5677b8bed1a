/* The Dart VM: its JIT, AOT snapshots and compiled executables. */
#include "vmmap/dart/adapter.h"

#include <glib.h>
#include <unistd.h>

#include "vmmap/dart/frames.h"
#include "vmmap/dart/layout.h"
#include "vmmap/dart/names.h"
#include "vmmap/dart/symbol_file.h"
#include "vmmap/dart/tables.h"

/* Every VM binary and compiled executable exports this, of runtime/include/dart_api.h. */
#define THREAD_ACCESSOR "Dart_CurrentIsolate"
/* An AOT snapshot exports one of these, which the same header names. */
#define SNAPSHOT_CODE "_kDartIsolateSnapshotInstructions"
#define SNAPSHOT_BUILD_ID "_kDartSnapshotBuildId"
/* This flag is in runtime/vm/os_linux.cc, and the other two in runtime/bin/dartdev.cc. */
#define PERF_MAP_FLAG "--generate-perf-events-symbols"
#define LAUNCHER_FLAG "--executable_name="
#define RESOLVED_LAUNCHER_FLAG "--resolved_executable_name="
/* So many native frames may lie between a stub and the native that it calls. */
#define MAX_WRAPPERS 5

struct dart_vm {
	struct vm vm;
	struct dart_layout layout;
	struct dart_tables *tables;
	struct dart_symbol_file *symbols;
	bool looked_for_symbols, is_jit;
};

static bool recognise(struct target_file *file, uint64_t *code_address)
{
	struct span accessor = { 0 };

	file->find_symbol(file, SYMBOL_EXPORTED, THREAD_ACCESSOR, &accessor);
	*code_address = accessor.start;
	return accessor.start;
}

static void clear(struct vm *vm)
{
	struct dart_vm *dart = (struct dart_vm *)vm;

	dart_tables_free(dart->tables);
	g_clear_pointer(&dart->symbols, g_rc_box_release);
}

static struct span accessor_of(const struct vm *vm)
{
	return target_symbol(&vm->binary, SYMBOL_EXPORTED, THREAD_ACCESSOR);
}

/* Code is Dart's if it is in an AOT snapshot, or in no ELF file at all. */
static bool is_managed(const struct target_mapping *mapping)
{
	return !mapping->file || target_symbol(mapping, SYMBOL_EXPORTED, SNAPSHOT_CODE).end ||
	       target_symbol(mapping, SYMBOL_EXPORTED, SNAPSHOT_BUILD_ID).end;
}

static struct span managed_code(const struct vm *vm, const struct target_mapping *mapping)
{
	return is_managed(mapping) ? mapping->span : (struct span){ 0 };
}

static void shift_entry_stub(struct dart_layout *layout, uint64_t by)
{
	struct vm_entry_test *stub = &layout->descriptor.chain.entry_tests[DART_ENTRY_STUB_TEST];

	stub->start += by;
	stub->end += by;
}

/* A JIT generates its stubs anew in each process, but a snapshot's are in the file. */
static int find_stubs_in(struct dart_vm *dart, const struct target_mapping *code)
{
	struct target *target = dart->vm.target;
	struct dart_layout *layout = target->recall(target, code->span.start, "dart layout");
	int err = 0;

	if (!layout) {
		layout = g_rc_box_new0(struct dart_layout);
		err = dart_find_thread_fields(target, code->span, layout, &dart->vm.problem);
		shift_entry_stub(layout, -code->bias);
		if (!err)
			target->remember(target, code->span.start, "dart layout", layout, NULL);
	}
	dart->layout = *layout;
	shift_entry_stub(&dart->layout, code->bias);
	g_rc_box_release(layout);
	return err;
}

static int find_stubs(struct dart_vm *dart, struct target_mapping *stubs)
{
	struct target *target = dart->vm.target;
	int err = fail_because(&dart->vm.problem, ENOENT, "its runtime-call stubs were not found");

	for (uint64_t at = 0; err && target->next_mapping(target, at, stubs);
	     at = stubs->span.end) {
		/* A JIT snapshot, of runtime/bin/snapshot_utils.cc, is large and has no stubs. */
		if (is_managed(stubs) &&
		    (stubs->file || !g_str_has_suffix(stubs->path, ".snapshot")))
			err = find_stubs_in(dart, stubs);
	}
	return err;
}

static char *describe(const struct dart_vm *dart, const struct target_mapping *stubs)
{
	const char *version = dart_version(dart->tables);
	const char *mode = "JIT";

	if (stubs->file)
		mode = strcmp(stubs->path, dart->vm.binary.path) ? "AOT snapshot"
								 : "AOT executable";
	return g_strdup_printf("Dart %s%s%s", version ?: "", version ? " " : "", mode);
}

static int attach(struct vm *vm)
{
	struct dart_vm *dart = (struct dart_vm *)vm;
	struct target_mapping stubs;
	int err = find_stubs(dart, &stubs);

	err = err
		      ?: dart_find_thread_slot(vm->target, accessor_of(vm), &dart->layout,
					       &vm->problem);
	/* Once there are stubs, the static initialisers that fill the tables have run. */
	err = err
		      ?: dart_tables_read(vm->target, &vm->binary, dart->layout.dart_tag,
					  &dart->tables, &vm->problem);
	if (err)
		return err;

	vm->descriptor = dart->layout.descriptor;
	vm->description = describe(dart, &stubs);
	vm->managed_tag = dart_tag_name(dart->tables, dart->layout.dart_tag);
	dart->is_jit = !stubs.file;
	return 0;
}

static bool tidy_map_name(const struct vm *vm, const char *raw, struct vm_name *name)
{
	*name = (struct vm_name){ .function = dart_name_from_perf_map(raw) };
	return true;
}

static char *tidy_symbol(struct target_file *file, const char *raw)
{
	struct span unused;

	if (file->find_symbol(file, SYMBOL_ANY, "Stub_InvokeDartCode", &unused))
		return dart_name_from_assembler_symbol(raw);
	return dart_name_from_symbol(raw);
}

static struct dart_symbol_file *read_symbol_file(const struct dart_vm *dart)
{
	struct target *target = dart->vm.target;
	uint64_t in_binary = dart->vm.binary.span.start;
	struct dart_symbol_file *file = target->recall(target, in_binary, "dart symbols");
	uint64_t accessor = accessor_of(&dart->vm).start - dart->vm.binary.bias;
	int fd = file ? -1 : target->open_beside(target, in_binary, ".sym");

	if (fd < 0)
		return file;
	file = dart_symbol_file_read(fd);
	close(fd);
	/* The SDK may have been upgraded under the running VM. */
	if (file && g_strcmp0(dart_symbol_file_find(file, accessor), THREAD_ACCESSOR) != 0)
		g_clear_pointer(&file, g_rc_box_release);
	if (file)
		target->remember(target, in_binary, "dart symbols", file, NULL);
	return file;
}

static const char *name_in_binary(struct dart_vm *dart, uint64_t address)
{
	if (!dart->looked_for_symbols)
		dart->symbols = read_symbol_file(dart);
	dart->looked_for_symbols = true;
	return dart->symbols ? dart_symbol_file_find(dart->symbols, address - dart->vm.binary.bias)
			     : NULL;
}

static bool find_code(struct vm *vm, const struct code_query *query, struct code_info *info)
{
	const char *name = NULL;

	if (span_contains(vm->binary.span, query->address))
		name = name_in_binary((struct dart_vm *)vm, query->address);
	else if (dart_is_trampoline(vm->target, query->address))
		name = "stub FfiCallbackTrampoline";
	*info = (struct code_info){ .places = { { name } }, .place_count = 1 };
	return name;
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
	    !span_contains(dart->vm.binary.span, tag))
		entry = NULL;
	*activity = (struct vm_activity){
		.kind = VM_RUNS_ENTRY,
		.tag = entry && entry->kind != DART_NATIVE ? "Runtime" : "Native",
		.entry_address = tag,
		.entry_name = entry ? entry->name : NULL,
		.pushes_extra_record = true,
	};
	return true;
}

static bool decode(struct vm *vm, const struct vm_reading *reading, struct vm_activity *activity)
{
	return decode_tag(vm, reading->words[0], reading->exit_fp, activity);
}

static struct frame_shape frame_shape(const struct vm *vm, struct span function, uint64_t address,
				      bool is_in_call)
{
	return dart_frame_shape(vm->target, &((const struct dart_vm *)vm)->layout, function,
				address, is_in_call);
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

	for (unsigned i = 0; i < MIN(run->count, MAX_WRAPPERS); i++) {
		if (activity->kind != VM_RUNS_ENTRY || activity->entry_name ||
		    !span_contains(dart->vm.binary.span, activity->entry_address))
			return;

		uint64_t address = run->frames[i].address;
		uint64_t start = span_contains(dart->vm.binary.span, address)
					 ? dart_function_start(vm->target, address)
					 : 0;

		if (dart_entry_at(dart->tables, start))
			decode_tag(vm, start, true, activity);
	}
}

const struct vm_adapter dart_adapter = {
	.name = "dart",
	.size = sizeof(struct dart_vm),
	.reads_x86_code = true,
	.recognise = recognise,
	.clear = clear,
	.attach = attach,
	.advise = advise,
	.managed_code = managed_code,
	.trampoline_rule = trampoline_rule,
	.frame_shape = frame_shape,
	.find_code = find_code,
	.tidy_map_name = tidy_map_name,
	.tidy_symbol = tidy_symbol,
	.decode = decode,
	.refine = refine,
};
