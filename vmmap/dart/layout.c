/*
 * No released VM says where its thread's fields are, and they move with most versions. But the
 * stubs that cross between Dart and C++ must write them, in a shape that has held since 2.17:
 *
 *   leaving Dart (CallToRuntime, native calls)     entering Dart (InvokeDartCode)
 *     mov [r14 + exit_fp], rbp                       push rbp; mov rbp, rsp
 *     mov [r14 + exit_kind], 2                       ... pushes and moves ...
 *     mov [r14 + tag], rbx                           mov rax, [r14 + exit_fp]; push rax
 *     ...                                            mov [r14 + exit_fp], 0
 *     call rbx or rax                                mov [r14 + tag], DART
 *     mov [r14 + tag], DART                          ...
 *                                                    pop rbp; ret
 *
 * The layout is accepted only if several leaving stubs and the entering stub all agree on it.
 */
#include "vmmap/dart/layout.h"

#include <glib.h>

#include "vmmap/x86.h"

#define LOAD_RAX_FROM_TLS "\x64\x48\x8b\x04\x25" /* mov rax, fs:[int32] */
#define ADD_TO_RAX "\x48\x8d\x80"		 /* lea rax, [rax + int32] */
#define STORE_PREFIX "\x49\x89"			 /* mov [r8..r15 + ...], rax..rdi */
#define PUSH_RAX "\x50"
#define CALL_RAX "\xff\xd0"
#define CALL_RBX "\xff\xd3"
#define POP_FP_AND_RET "\x5d\xc3"

#define MIN_EXIT_STUBS 2
#define MAX_STUB_SIZE 512
#define MAX_THREAD_SIZE 0x10000
#define MAX_STATIC_TLS_SIZE 0x100000
#define MAX_TAG_ID 64
/* The stubs are generated together and take under 100 KiB; windows overlap by more than that. */
#define WINDOW_SIZE (1024 * 1024)
#define WINDOW_STEP (768 * 1024)
#define MAX_SEARCH_SIZE (256 * 1024 * 1024)

const char dart_no_stubs[] = "its runtime-call stubs were not found";

struct exit_stub {
	int32_t exit_fp_offset, tag_offset, dart_tag;
};

static struct x86_code one_stub(struct x86_code code)
{
	return (struct x86_code){ code.at, code.at + MIN(code.end - code.at, MAX_STUB_SIZE) };
}

const char *dart_find_thread_slot(struct target *target, struct span accessor,
				  struct dart_layout *layout)
{
	uint8_t bytes[MAX_STUB_SIZE];
	size_t size = MIN(accessor.end - accessor.start, sizeof(bytes));
	struct x86_code code = { bytes, bytes + size };
	int32_t slot;

	if (!target->read(target, accessor.start, bytes, size))
		return "its code cannot be read";
	/* Either one load, or the thread pointer from fs:[0] and then an addition. */
	if (!x86_seek(&code, LOAD_RAX_FROM_TLS) || !x86_take_int32(&code, &slot) ||
	    (!slot && !(x86_take(&code, ADD_TO_RAX) && x86_take_int32(&code, &slot))) ||
	    slot >= 0 || slot < -MAX_STATIC_TLS_SIZE || slot % 8)
		return "Dart_CurrentIsolate does not read its thread from static thread-local storage";
	layout->descriptor.thread = VM_PATH(VM_FROM_THREAD_POINTER, slot);
	return NULL;
}

static bool is_thread_field(int32_t offset)
{
	return offset > 0 && offset < MAX_THREAD_SIZE && offset % 8 == 0;
}

static bool take_constant_for(struct x86_code *code, int32_t field, int32_t *constant)
{
	int32_t offset;

	return x86_take_store_constant(code, DART_THREAD_REGISTER, &offset, constant) &&
	       offset == field;
}

static bool parse_exit_stub(struct x86_code code, struct exit_stub *stub)
{
	int32_t exit_kind_offset, exit_kind;

	if (!x86_take_store(&code, X86_RBP, DART_THREAD_REGISTER, &stub->exit_fp_offset) ||
	    !x86_take_store_constant(&code, DART_THREAD_REGISTER, &exit_kind_offset, &exit_kind) ||
	    !x86_take_store(&code, X86_RBX, DART_THREAD_REGISTER, &stub->tag_offset))
		return false;
	for (; code.at < code.end; code.at++) {
		struct x86_code call = code;

		if ((x86_take(&call, CALL_RBX) || x86_take(&call, CALL_RAX)) &&
		    take_constant_for(&call, stub->tag_offset, &stub->dart_tag))
			return true;
	}
	return false;
}

static const char *agree_on_exit_stubs(struct x86_code code, struct exit_stub *agreed)
{
	int found = 0;

	while (x86_seek(&code, STORE_PREFIX)) {
		struct x86_code from_store = { code.at - strlen(STORE_PREFIX), code.end };
		struct exit_stub stub;

		if (!parse_exit_stub(one_stub(from_store), &stub))
			continue;
		if (found++ && memcmp(&stub, agreed, sizeof(stub)) != 0)
			return "its runtime-call stubs disagree on the thread's layout";
		*agreed = stub;
	}
	if (found < MIN_EXIT_STUBS)
		return dart_no_stubs;
	if (!is_thread_field(agreed->exit_fp_offset) || !is_thread_field(agreed->tag_offset) ||
	    agreed->exit_fp_offset == agreed->tag_offset || agreed->dart_tag <= 0 ||
	    agreed->dart_tag >= MAX_TAG_ID)
		return "its runtime-call stubs give an implausible layout";
	return NULL;
}

/* `code` follows a prologue. Returns the end of the stub, or NULL if this is other code. */
static const uint8_t *parse_entry_stub(struct x86_code code, const struct exit_stub *fields,
				       int32_t *link)
{
	int pushed_words = 0;
	int32_t offset, cleared, tag;

	for (;;) {
		struct x86_code load = code;

		if (x86_take_load(&load, X86_RAX, DART_THREAD_REGISTER, &offset) &&
		    offset == fields->exit_fp_offset && x86_take(&load, PUSH_RAX)) {
			code = load;
			break;
		}
		if (!x86_take_push_or_move(&code, &pushed_words))
			return NULL;
	}
	if (!take_constant_for(&code, fields->exit_fp_offset, &cleared) || cleared ||
	    !take_constant_for(&code, fields->tag_offset, &tag) || tag != fields->dart_tag ||
	    !x86_seek(&code, POP_FP_AND_RET))
		return NULL;
	*link = -8 * (pushed_words + 1);
	return code.at;
}

static const char *search_window(struct x86_code window, uint64_t address,
				 struct dart_layout *layout)
{
	struct vm_descriptor *descriptor = &layout->descriptor;
	struct exit_stub fields = { 0 };
	const char *problem = agree_on_exit_stubs(window, &fields);

	if (problem)
		return problem;
	for (struct x86_code code = window; x86_seek(&code, X86_PUSH_FP_AND_SET_FP);) {
		const uint8_t *end =
			parse_entry_stub(one_stub(code), &fields, &descriptor->entries.link);

		if (!end)
			continue;
		descriptor->words[0] = VM_PATH(VM_FROM_THREAD, fields.tag_offset);
		descriptor->exits[0].fp = VM_PATH(VM_FROM_THREAD, fields.exit_fp_offset);
		descriptor->entries.test = VM_ENTRY_BY_RETURN_ADDRESS;
		descriptor->entries.is_root = true;
		descriptor->entries.start =
			address + (code.at - window.at) - strlen(X86_PUSH_FP_AND_SET_FP);
		descriptor->entries.end = address + (end - window.at);
		layout->dart_tag = fields.dart_tag;
		return NULL;
	}
	return "its InvokeDartCode stub was not found, or disagrees with the other stubs";
}

const char *dart_find_thread_fields(struct target *target, struct span code,
				    struct dart_layout *layout)
{
	g_autofree uint8_t *bytes = g_malloc(WINDOW_SIZE);
	uint64_t end = code.start + MIN(code.end - code.start, MAX_SEARCH_SIZE);
	const char *problem = dart_no_stubs;

	for (uint64_t at = code.start; at < end && problem; at += WINDOW_STEP) {
		size_t size = MIN(end - at, WINDOW_SIZE);

		if (!target->read(target, at, bytes, size))
			continue;

		const char *here =
			search_window((struct x86_code){ bytes, bytes + size }, at, layout);

		if (here != dart_no_stubs)
			problem = here;
	}
	return problem;
}
