/* Reads a VM's thread, as its descriptor directs. */
#pragma once

#include "bpf/user_memory.h"

/* The bases from which paths start. */
struct vm_thread {
	__u64 thread_pointer;
	__u64 address; /* Of the VM's own structure. */
};

__noinline __u64 follow_path(const struct vm_path *path, const struct vm_thread *thread)
{
	if (!path || !thread || path->base == VM_UNUSED)
		return 0;

	__u64 word = path->base == VM_FROM_THREAD ? thread->address : thread->thread_pointer;

	for (int i = 0; i < VM_PATH_LOADS && i < path->loads && word; i++)
		read_user(&word, sizeof(word), word + path->offsets[i]);
	return word;
}

/* Returns whether the thread is one of the VM's. */
static __always_inline bool read_vm_thread(const struct vm_descriptor *vm,
					   const struct scratch *scratch, struct vm_thread *thread,
					   struct vm_reading *reading)
{
	__u64 sp = scratch->record.user_sp;

	thread->address = follow_path(&vm->thread, thread);
	if (!thread->address)
		return false;

	__u64 mark = follow_path(&vm->stack_mark, thread);

	if (mark && (mark < sp || mark >= stack_end(scratch, sp)))
		return false;
	for (int i = 0; i < VM_WORDS; i++)
		reading->words[i] = follow_path(&vm->words[i], thread);
	for (int i = 0; i < VM_EXITS && !reading->exit_fp; i++) {
		reading->exit_fp = follow_path(&vm->exits[i].fp, thread);
		if (reading->exit_fp)
			reading->exit_pc = follow_path(&vm->exits[i].pc, thread);
	}
	return true;
}
