#include "vmmap/dart/frames.h"

#include <glib.h>

#include "vmmap/base/x86.h"

/*
 * The prologues and epilogues are those of runtime/vm/compiler/assembler/assembler_x64.cc, and the
 * trampolines those of runtime/vm/compiler/stub_code_compiler_x64.cc.
 */
#define LOAD_CODE_FROM_FRAME "\x4c\x8b\x65\xf8"			     /* mov r12, [rbp - 8] */
#define LOAD_OWN_ADDRESS_AND_JUMP "\x48\x8d\x05\xf9\xff\xff\xff\xe9" /* lea rax, [rip - 7]; jmp */
#define POP_THREAD "\x41\x5e"
#define JUMP_TO_RAX "\xff\xe0"
#define CLEAR_RAX "\x48\x33\xc0"
/* A function sets up its frame within this much code, or never; intrinsics come before that. */
#define MAX_SCAN_SIZE 65536
#define LOOKAHEAD 8
#define MAX_TRAMPOLINES_SIZE 16384
#define MAX_TRAMPOLINE_TAIL 256
#define FUNCTION_ALIGNMENT 16
#define MAX_NATIVE_SIZE 4096
#define STORE_CONSTANT_SIZE 11

/*
 * Counts the frames that the code before pc leaves open. An epilogue that returns closes nothing
 * for the code after it, which is slow paths entered from the body. One that does not return ends
 * a frame that a stub built for a single call.
 */
static int open_frames(struct x86_code code, const uint8_t *pc)
{
	/* Code that replaces a running loop takes over the frame of the code before it. */
	int open = x86_take(&code, LOAD_CODE_FROM_FRAME);

	while (code.at < pc) {
		if (x86_take(&code, X86_PUSH_FP_AND_SET_FP)) {
			open += code.at <= pc;
		} else if (x86_take(&code, X86_RESET_SP_AND_POP_FP)) {
			bool popped = code.at <= pc;

			x86_take(&code, CLEAR_RAX);
			if (popped && !(x86_take(&code, X86_RET) && code.at <= pc))
				open--;
		} else {
			code.at++;
		}
	}
	return open;
}

/* Returns how many frame records the function has pushed at `pc`, or a negative errno. */
static int count_records(struct target *target, struct span function, uint64_t pc)
{
	uint64_t offset = pc - function.start;
	size_t size = MIN(function.end - function.start, offset + LOOKAHEAD);

	if (!span_contains(function, pc))
		return -ENOENT;
	if (offset > MAX_SCAN_SIZE)
		return 1;

	g_autofree uint8_t *bytes = g_malloc(size);

	if (!target->read(target, function.start, bytes, size))
		return -EFAULT;

	int open = open_frames((struct x86_code){ bytes, bytes + size }, bytes + offset);

	return MAX(open, 0);
}

/* A leaf call is one that leaves no exit frame. */
static bool is_leaf_call_return(struct target *target, const struct dart_layout *layout,
				uint64_t address)
{
	uint8_t bytes[STORE_CONSTANT_SIZE];
	struct x86_code code = { bytes, bytes + sizeof(bytes) };
	int32_t offset, tag;

	/* The code after such a call first restores the Dart tag. */
	return target->read(target, address, bytes, sizeof(bytes)) &&
	       x86_take_store_constant(&code, DART_THREAD_REGISTER, &offset, &tag) &&
	       offset == layout->descriptor.words[0].offsets[0] &&
	       (uint64_t)tag == layout->dart_tag;
}

struct frame_shape dart_frame_shape(struct target *target, const struct dart_layout *layout,
				    struct span function, uint64_t address, bool is_in_call)
{
	int records = count_records(target, function, address);

	/* A leaf call pushes a record of its own. In a write barrier that is the only one. */
	if (is_in_call && is_leaf_call_return(target, layout, address + 1))
		return (struct frame_shape){ records <= 0   ? OWN_FRAME_UNKNOWN
					     : records == 2 ? OWN_FRAME_SET_UP
							    : OWN_FRAME_ABSENT,
					     true };
	if (records < 0)
		return (struct frame_shape){ OWN_FRAME_UNKNOWN };
	/* With three records it is a callback, whose entry frame lies between its own two. */
	return (struct frame_shape){ records ? OWN_FRAME_SET_UP : OWN_FRAME_ABSENT,
				     !is_in_call && records == 2 };
}

/* They have a small mapping to themselves, in which each takes its own address and jumps on. */
bool dart_is_trampoline(struct target *target, uint64_t address)
{
	uint8_t bytes[MAX_TRAMPOLINES_SIZE];
	struct target_mapping mapping;

	if (!target_mapping_at(target, address, &mapping) ||
	    mapping.span.end - mapping.span.start > sizeof(bytes))
		return false;

	struct x86_code code = { bytes, bytes + (mapping.span.end - mapping.span.start) };

	return target->read(target, mapping.span.start, bytes, code.end - code.at) &&
	       x86_seek(&code, LOAD_OWN_ADDRESS_AND_JUMP);
}

/* It ends by restoring the thread register, and from 3.12 on by leaving a frame as well. */
struct unwind_rule dart_trampoline_rule(struct target *target, uint64_t return_address)
{
	uint8_t bytes[MAX_TRAMPOLINE_TAIL];
	struct target_mapping mapping;
	size_t size = target_mapping_at(target, return_address, &mapping)
			      ? MIN(sizeof(bytes), mapping.span.end - return_address)
			      : 0;
	struct x86_code code = { bytes, bytes + size };

	if (target->read(target, return_address, bytes, size) && x86_seek(&code, POP_THREAD)) {
		if (x86_take(&code, X86_RESET_SP_AND_POP_FP))
			return (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
		if (x86_take(&code, X86_RET) || x86_take(&code, JUMP_TO_RAX))
			return (struct unwind_rule){ .kind = RULE_CFA,
						     .cfa_register = REGISTER_SP,
						     .cfa_offset = 16 };
	}
	return (struct unwind_rule){ .kind = RULE_UNUSABLE };
}

uint64_t dart_function_start(struct target *target, uint64_t address)
{
	uint8_t bytes[MAX_NATIVE_SIZE];
	uint64_t start = (address | (FUNCTION_ALIGNMENT - 1)) + 1 - sizeof(bytes);

	if (!target->read(target, start, bytes, sizeof(bytes)))
		return 0;
	for (size_t at = sizeof(bytes); at;) {
		at -= FUNCTION_ALIGNMENT;

		struct x86_code code = { bytes + at, bytes + sizeof(bytes) };

		if (x86_take(&code, X86_PUSH_FP_AND_SET_FP))
			return start + at;
	}
	return 0;
}
