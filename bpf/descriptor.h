/* What the tick program must know about a VM to read its threads. Adapters fill it in. */
#pragma once

#include <linux/types.h>

struct vm_descriptor {
	/* The VM's thread structure is *(thread pointer + thread_slot); null outside the VM. */
	__s32 thread_slot;
	/* Offset in that structure of the word that says what the thread is doing. */
	__u32 tag_offset;
	/* Offset of the last managed frame's pointer, which is set while native code runs. */
	__u32 exit_fp_offset;
	/*
	 * A frame that returns into [entry_start, entry_end) was called from an entry frame, where
	 * native code entered managed code. The word at entry_link from the entry frame's pointer
	 * is the previous exit frame, or zero at the root.
	 */
	__s32 entry_link;
	__u64 entry_start;
	__u64 entry_end;
};

_Static_assert(sizeof(struct vm_descriptor) == 32, "no implicit padding");
