/*
 * Reads an interpreter's list of frames. By the time that the loader looks, a frame's function may
 * be freed or its process gone. So the first tick that meets a function sends a copy of it ahead.
 */
#pragma once

#include "bpf/vm_thread.h"

#define FUNCTION_TAG_BITS 7ULL

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, struct function_key);
	__type(value, __u8);
} sent_functions SEC(".maps");

/* Returns the copy's size. */
__noinline __u64 copy_part(const struct vm_function_part *part, struct draft *draft, __u64 offset)
{
	__u64 object, length;

	if (!part || !draft || !part->largest_unit ||
	    !read_user(&object, sizeof(object), draft->function.key.address + part->pointer) ||
	    !read_user(&length, sizeof(length), object + part->length))
		return 0;

	__u8 *into = draft->parts + at_most(offset, VM_FUNCTION_PARTS * MAX_PART_SIZE);
	__u64 size = at_most(part->header + length * part->largest_unit, MAX_PART_SIZE);

	if (read_user(into, size, object))
		return size;
	size = at_most(part->header + length, MAX_PART_SIZE);
	return read_user(into, size, object) ? size : 0;
}

/* The draft's function has its key. */
__noinline int send_function_once(const struct vm_frame_list *list, struct draft *draft)
{
	if (!list || !draft)
		return 0;

	struct function_record *record = &draft->function;
	struct function_key key = record->key;
	__u64 size = at_most(list->function_size, MAX_PART_SIZE);

	if (bpf_map_lookup_elem(&sent_functions, &key) ||
	    !read_user(draft->parts, size, key.address))
		return 0;
	record->sizes[0] = size;
	for (int i = 0; i < VM_FUNCTION_PARTS; i++) {
		record->sizes[i + 1] = copy_part(&list->parts[i], draft, size);
		size += record->sizes[i + 1];
	}
	if (!bpf_ringbuf_output(&samples, record,
				sizeof(*record) + at_most(size, sizeof(draft->parts)),
				BPF_RB_NO_WAKEUP))
		bpf_map_update_elem(&sent_functions, &key, &(__u8){ true }, BPF_ANY);
	return 0;
}

static void identify_function(const struct vm_frame_list *list, struct draft *draft,
			      struct interpreted_frame *frame)
{
	struct function_key *last = &draft->function.key;

	read_near(draft, draft->next_frame + list->function, &frame->function);
	frame->function &= ~FUNCTION_TAG_BITS;
	if (frame->function != last->address) {
		last->address = frame->function;
		read_user(&last->serial, sizeof(last->serial), frame->function + list->serial);
		send_function_once(list, draft);
	}
	frame->serial = last->serial;
}

static bool runs_backward(const struct vm_frame_list *list, __u64 callee, __u64 caller)
{
	return list->flags & (caller > callee ? VM_FRAMES_RISE : VM_FRAMES_FALL) ||
	       caller == callee;
}

/* Returns whether there is another. */
__noinline int read_next_frame(const struct vm_frame_list *list, struct draft *draft)
{
	if (!list || !draft)
		return false;

	struct sample_record *record = &draft->record;
	struct interpreted_frame *frame =
		&draft->list[record->interpreted_frames % MAX_INTERPRETED_FRAMES];
	__u64 at = draft->next_frame, caller = 0, pc = 0, anchor = 0;
	bool has_shims = list->flags & VM_HAS_SHIMS;

	if (!read_near(draft, at + list->caller, &caller) ||
	    !read_near(draft, at + list->pc, &pc) || !read_near(draft, at + list->anchor, &anchor))
		return false;
	if (has_shims && (__u8)anchor >= list->first_shim) {
		*frame = (struct interpreted_frame){ .anchor = at };
	} else {
		*frame = (struct interpreted_frame){
			.pc = list->innermost_pc.base ? draft->carried_pc : pc,
			.anchor = has_shims ? 0 : anchor,
		};
		if (list->flags & VM_HAS_FUNCTIONS)
			identify_function(list, draft, frame);
	}
	record->interpreted_frames++;
	record->list_is_whole = !caller;
	draft->carried_pc = pc - 1; /* the call, as it may be its function's last instruction */
	draft->next_frame = caller;
	return caller && !runs_backward(list, at, caller);
}

static long list_callback(__u32 index, const struct loop *loop)
{
	return !read_next_frame(&loop->process->vm.list, loop->draft);
}

__noinline int read_frame_list(const struct process_settings *process,
			       const struct vm_thread *thread, struct draft *draft)
{
	if (!process || !draft)
		return 0;

	const struct record_header *tick = &draft->record.header;

	draft->next_frame = follow_path(&process->vm.list.innermost, thread);
	if (!draft->next_frame)
		return 0;
	draft->carried_pc = follow_path(&process->vm.list.innermost_pc, thread);
	draft->function = (struct function_record){
		.header = { tick->time, tick->pid, RECORD_FUNCTION },
		.key.vm_id = process->vm_id,
	};
	bpf_loop(MAX_INTERPRETED_FRAMES, list_callback, &(struct loop){ process, draft }, 0);
	return 0;
}
