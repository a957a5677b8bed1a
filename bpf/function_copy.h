/*
 * By the time that the loader looks, a frame's function may be freed or its process gone. So the
 * first tick that meets a function sends a copy of it ahead.
 */
#pragma once

#include "bpf/user_memory.h"

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, struct function_key);
	__type(value, __u8);
} sent_functions SEC(".maps");

/* Returns the copy's size. */
__noinline __u64 copy_part(const struct vm_function_part *part, struct scratch *scratch,
			   __u64 offset)
{
	__u64 object, length;

	if (!part || !scratch || !part->units[0] ||
	    !read_user(&object, sizeof(object), scratch->function.key.address + part->pointer) ||
	    !read_user(&length, sizeof(length), object + part->length))
		return 0;

	__u8 *into = scratch->parts + at_most(offset, VM_FUNCTION_PARTS * MAX_PART_SIZE);

	for (unsigned i = 0; i < sizeof(part->units) && part->units[i]; i++) {
		__u64 size = at_most(part->header + length * part->units[i], MAX_PART_SIZE);

		if (read_user(into, size, object))
			return size;
	}
	return 0;
}

/* The scratch's function record already has its key. */
__noinline int send_function_once(const struct vm_function *function, struct scratch *scratch)
{
	if (!function || !scratch)
		return 0;

	struct function_record *record = &scratch->function;
	struct function_key key = record->key;
	__u64 size = at_most(function->size, MAX_PART_SIZE);

	if (bpf_map_lookup_elem(&sent_functions, &key) ||
	    !read_user(scratch->parts, size, key.address))
		return 0;
	record->sizes[0] = size;
	for (int i = 0; i < VM_FUNCTION_PARTS; i++) {
		record->sizes[i + 1] = copy_part(&function->parts[i], scratch, size);
		size += record->sizes[i + 1];
	}
	if (!bpf_ringbuf_output(&samples, record,
				sizeof(*record) + at_most(size, sizeof(scratch->parts)),
				BPF_RB_NO_WAKEUP))
		bpf_map_update_elem(&sent_functions, &key, &(__u8){ true }, BPF_ANY);
	return 0;
}

/* In a recursion, a frame often has the same function as the one before. */
static void identify_function(const struct vm_function *function, struct scratch *scratch,
			      struct listed_frame *frame)
{
	struct function_key *last = &scratch->function.key;

	read_near(scratch, scratch->cursor.frame + function->pointer, &frame->function);
	frame->function &= function->pointer_mask;
	if (frame->function != last->address) {
		last->address = frame->function;
		read_user(&last->serial, sizeof(last->serial), frame->function + function->serial);
		send_function_once(function, scratch);
	}
	frame->serial = last->serial;
}
