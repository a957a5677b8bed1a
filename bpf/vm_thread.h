/* Reads a VM's thread, as its descriptor directs. */
#pragma once

#include "bpf/user_memory.h"

struct vm_thread {
	__u64 thread_pointer;
	__u64 address; /* of the VM's structure */
	__u64 sp, stack_end;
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
__noinline int read_vm_thread(const struct vm_descriptor *vm, struct vm_thread *thread,
			      struct vm_reading *reading)
{
	if (!vm || !thread || !reading)
		return false;
	thread->address = follow_path(&vm->thread, thread);
	if (!thread->address)
		return false;

	__u64 mark = follow_path(&vm->stack_mark, thread);

	if (mark && (mark < thread->sp || mark >= thread->stack_end))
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
