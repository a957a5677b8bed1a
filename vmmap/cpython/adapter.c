/* CPython. Versions whose frames cannot be read still have the names of `-X perf` made readable. */
#include "vmmap/cpython/adapter.h"

#include "vmmap/cpython/function.h"
#include "vmmap/x86.h"

#define MAP_PREFIX "py::"
#define FIRST_WITH_PERF_MAP 0x030c0000
/* In glibc's struct pthread: the value of each key, after its sequence number. */
#define FIRST_KEY_VALUE 0x318
#define KEY_SIZE 16
#define STATUS_IS_ACTIVE 0x10
/* Of enum _frameowner: from here up a frame is a shim, a local of the interpreter's C function. */
#define FIRST_SHIM_OWNER 3

#define MAX_TRAMPOLINE_SIZE 16
#define TRAMPOLINE_ENTRY "\x48\x83\xec\x08"	 /* sub rsp, 8 */
#define TRAMPOLINE_CALL "\xff\xd1"		 /* call rcx */
#define TRAMPOLINE_RETURN "\x48\x83\xc4\x08\xc3" /* add rsp, 8; ret */

enum word {
	STATUS,
	COLLECTING,
	THREAD_ID,
	THREAD_POINTER
};

struct cpython_vm {
	struct vm vm; /* first, so that the two pointers convert */
	struct span image, runtime, accessor;
	uint64_t version; /* zero before 3.11 */
	struct cpython_layout layout;
	char problem[100];
};

static const char gc_tag[] = "GC";

static struct vm *recognise(struct target *target, const struct target_mapping *mapping)
{
	struct cpython_vm found = {
		.vm = { .adapter = &cpython_adapter, .target = target, .name = "cpython" },
		.image = mapping->image
	};
	uint64_t at = mapping->span.start;
	struct span version;

	if (!target->find_symbol(target, at, SYMBOL_EXPORTED, "PyGILState_GetThisThreadState",
				 &found.accessor) ||
	    !target->find_symbol(target, at, SYMBOL_EXPORTED, "_PyRuntime", &found.runtime))
		return NULL;
	if (target->find_symbol(target, at, SYMBOL_EXPORTED, "Py_Version", &version))
		target->read(target, version.start, &found.version, sizeof(uint32_t));
	return g_memdup2(&found, sizeof(found));
}

static void free_vm(struct vm *vm)
{
	g_free(vm);
}

static char *describe(uint64_t version)
{
	return g_strdup_printf("CPython %d.%d.%d", (uint8_t)(version >> 24),
			       (uint8_t)(version >> 16), (uint8_t)(version >> 8));
}

static bool has_glibc(struct target *target)
{
	struct target_mapping mapping;
	struct span unused;

	for (uint64_t at = 0; target->next_mapping(target, at, &mapping); at = mapping.span.end) {
		if (target->find_symbol(target, mapping.span.start, SYMBOL_EXPORTED,
					"gnu_get_libc_version", &unused))
			return true;
	}
	return false;
}

static const char *refusal(struct cpython_vm *python)
{
	g_autofree char *version = describe(python->version);

	if (cpython_knows_version(python->version))
		return cpython_is_free_threaded(python->vm.target, python->runtime)
			       ? "the frames of a free-threaded build cannot be read"
			       : NULL;
	g_snprintf(python->problem, sizeof(python->problem),
		   "it is %s, and only the frames of 3.13 and 3.14 can be read",
		   python->version ? version : "older than 3.11");
	return python->problem;
}

static const char *attach(struct vm *vm)
{
	struct cpython_vm *python = (struct cpython_vm *)vm;
	const struct cpython_layout *layout = &python->layout;
	const char *problem = refusal(python);

	vm->is_unsupported = problem;
	if (!problem && !has_glibc(vm->target))
		problem = "its threads can be found only under glibc";
	problem = problem
			  ?: cpython_find_layout(vm->target, python->runtime, python->accessor,
						 &python->layout);
	if (problem)
		return problem;

	/* The thread-local pointer to the state is null without the GIL, but the key keeps it. */
	vm->descriptor = (struct vm_descriptor){
		.thread = VM_PATH(VM_FROM_THREAD_POINTER, FIRST_KEY_VALUE + KEY_SIZE * layout->thread_key),
		.words = {
			[STATUS] = VM_PATH(VM_FROM_THREAD, layout->thread.status),
			[COLLECTING] = VM_PATH(VM_FROM_THREAD, layout->thread.interpreter, layout->collecting),
			[THREAD_ID] = VM_PATH(VM_FROM_THREAD, layout->thread.id),
			[THREAD_POINTER] = { VM_FROM_THREAD_POINTER },
		},
		.list = {
			.innermost = VM_PATH(VM_FROM_THREAD, layout->thread.frame),
			.caller = layout->frame.previous,
			.pc = layout->frame.pc,
			.anchor = layout->frame.owner,
			.flags = VM_HAS_SHIMS,
			.first_shim = FIRST_SHIM_OWNER,
		},
	};
	cpython_describe_function(layout, &vm->descriptor.list);
	vm->description = describe(python->version);
	vm->managed_tag = "Python";
	return NULL;
}

static bool decode(struct vm *vm, const struct vm_reading *reading, struct vm_activity *activity)
{
	if (!(reading->words[STATUS] & STATUS_IS_ACTIVE))
		*activity = (struct vm_activity){ VM_WORKS, "GIL released" };
	else if ((uint32_t)reading->words[COLLECTING])
		*activity = (struct vm_activity){ VM_WORKS, gc_tag };
	else
		*activity = (struct vm_activity){ VM_RUNS_MANAGED_CODE, vm->managed_tag };
	return reading->words[THREAD_ID] == reading->words[THREAD_POINTER];
}

/* The flag is the interpreter's, and stays set while a finaliser or another thread runs Python. */
static void refine(const struct vm *vm, const struct vm_native_run *run,
		   struct vm_activity *activity)
{
	bool may_collect = !run->reaches_leaf;

	for (unsigned i = 0; activity->tag == gc_tag && i < run->count; i++) {
		const char *name = run->frames[i].name;

		may_collect |= !name || g_str_has_prefix(name, "gc_") ||
			       strstr(name, "GC_Collect") || strstr(name, "RunGC");
	}
	if (activity->tag == gc_tag && !may_collect)
		*activity = (struct vm_activity){ VM_RUNS_MANAGED_CODE, vm->managed_tag };
}

/* The only code object in the binary itself is the shim that checks what __init__ returns. */
static struct code_entry *read_function(const struct vm *vm, const struct vm_function_copy *copy)
{
	const struct cpython_vm *python = (const struct cpython_vm *)vm;

	if (span_contains(python->image, copy->address))
		return code_entry_new((struct span){ 0 }, "");
	return cpython_read_function(&python->layout, copy);
}

/* "py::qualified name:file", for a trampoline that would only repeat a frame of the list. */
static struct vm_name code_map_name(const struct vm *vm, const char *raw)
{
	const char *name = raw + MIN(strlen(raw), strlen(MAP_PREFIX)), *colon = strchr(name, ':');

	if (!g_str_has_prefix(raw, MAP_PREFIX) || !colon)
		return (struct vm_name){ .function = g_strdup(raw) };
	if (vm->description)
		return (struct vm_name){ 0 };
	return (struct vm_name){ g_strndup(name, colon - name), g_strdup(colon + 1) };
}

static char *advise(const struct vm *vm, const struct vm_launch *launch, bool has_code_map)
{
	if (has_code_map || vm->description ||
	    ((const struct cpython_vm *)vm)->version < FIRST_WITH_PERF_MAP)
		return NULL;
	return g_strdup(
		"would have Python frames if it were started with PYTHONPERFSUPPORT=1, or -X perf.");
}

/* A mapping of trampolines holds nothing else. Each moves sp by a word around its one call. */
static struct unwind_rule generated_rule(const struct vm *vm, uint64_t address, bool is_in_call)
{
	struct target *target = vm->target;
	struct target_mapping mapping;
	uint8_t bytes[MAX_TRAMPOLINE_SIZE];
	struct x86_code code = { bytes, bytes + sizeof(bytes) };

	if (!target_mapping_at(target, address, &mapping) ||
	    !target->read(target, mapping.span.start, bytes, sizeof(bytes)) ||
	    !x86_seek(&code, TRAMPOLINE_ENTRY TRAMPOLINE_CALL TRAMPOLINE_RETURN))
		return (struct unwind_rule){ RULE_MISSING };

	code.at = bytes;

	bool has_moved_sp =
		is_in_call ||
		(target->read(target, address, bytes, sizeof(bytes)) &&
		 (x86_take(&code, TRAMPOLINE_CALL) || x86_take(&code, TRAMPOLINE_RETURN)));

	return (struct unwind_rule){ RULE_CFA, ONLY_IN_CALLS, REGISTER_SP,
				     .cfa_offset = has_moved_sp ? 16 : 8 };
}

const struct vm_adapter cpython_adapter = {
	.reads_x86_code = true,
	.recognise = recognise,
	.free = free_vm,
	.attach = attach,
	.decode = decode,
	.code_map_name = code_map_name,
	.advise = advise,
	.generated_rule = generated_rule,
	.refine = refine,
	.read_function = read_function,
};
