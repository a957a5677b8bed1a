#include "vmmap/dart/frames.h"

#include <glib.h>

#include "vmmap/x86.h"

#define CLEAR_RAX "\x48\x33\xc0"
/* A function sets up its frame within this much code, or never; intrinsics come before that. */
#define MAX_SCAN_SIZE 65536
#define LOOKAHEAD 8
#define STORE_CONSTANT_SIZE 11

/*
 * Counts the frames that the code before pc leaves open. An epilogue that returns closes nothing
 * for the code after it, which is slow paths entered from the body. One that does not return ends
 * a frame that a stub built for a single call.
 */
static bool frame_is_open(struct x86_code code, const uint8_t *pc)
{
	int open = 0;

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
	return open > 0;
}

enum vm_frame dart_frame_at(struct target *target, struct span function, uint64_t pc)
{
	uint64_t offset = pc - function.start;
	size_t size = MIN(function.end - function.start, offset + LOOKAHEAD);

	if (offset > MAX_SCAN_SIZE)
		return VM_FRAME_SET_UP;

	g_autofree uint8_t *bytes = g_malloc(size);

	if (!target->read(target, function.start, bytes, size))
		return VM_FRAME_UNKNOWN;
	return frame_is_open((struct x86_code){ bytes, bytes + size }, bytes + offset)
		       ? VM_FRAME_SET_UP
		       : VM_FRAME_ABSENT;
}

bool dart_is_leaf_call_return(struct target *target, const struct dart_layout *layout,
			      uint64_t address)
{
	uint8_t bytes[STORE_CONSTANT_SIZE];
	struct x86_code code = { bytes, bytes + sizeof(bytes) };
	int32_t offset, tag;

	/* The first thing it does is put the Dart tag back. */
	return target->read(target, address, bytes, sizeof(bytes)) &&
	       x86_take_store_constant(&code, DART_THREAD_REGISTER, &offset, &tag) &&
	       (uint32_t)offset == layout->descriptor.tag_offset &&
	       (uint64_t)tag == layout->dart_tag;
}
