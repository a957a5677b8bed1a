/*
 * The walk over a VM thread's frames, compiled into the tick program and, for tests, for the host.
 * The includer defines walk_read().
 *
 * Managed frames are chained by frame pointers. The native frames between an entry frame and the
 * previous exit frame may not be, so they are kept only if their chain arrives exactly at that
 * exit frame. Otherwise one WALK_GAP replaces them and the walk resumes at the exit frame.
 */
#pragma once

#include <stdbool.h>

#include "bpf/record.h"

/* A gap takes a step without moving, and an entry frame a step without a frame. */
#define MAX_WALK_STEPS (2 * MAX_WALKED_FRAMES)

static bool walk_read(void *into, __u32 size, __u64 address);

struct frame_record {
	__u64 caller_fp;
	__u64 return_address;
};

struct walk {
	const struct vm_descriptor *vm;
	__u64 *frames; /* room for MAX_WALKED_FRAMES */
	__u64 fp;
	__u64 floor; /* frames lie at rising addresses, which also rules out cycles */
	__u64 next_exit_fp;
	__u32 count;
	__u32 count_at_entry;
	enum walk_end end;
};

static inline struct walk walk_start(const struct vm_descriptor *vm, __u64 *frames, __u64 sp,
				     __u64 fp)
{
	return (struct walk){
		.vm = vm, .frames = frames, .fp = fp, .floor = sp, .end = WALK_TOO_DEEP
	};
}

static inline bool walk_stop(struct walk *walk, enum walk_end end)
{
	walk->end = end;
	return false;
}

static inline bool walk_push(struct walk *walk, __u64 address)
{
	__u64 index = walk->count;

	if (index >= MAX_WALKED_FRAMES)
		return walk_stop(walk, WALK_TOO_DEEP);
	walk->frames[index] = address;
	walk->count = index + 1;
	return true;
}

static inline bool walk_cross_entry_frame(struct walk *walk)
{
	__u64 link;

	if (!walk_read(&link, sizeof(link), walk->fp + walk->vm->entry_link))
		return walk_stop(walk, WALK_CHAIN_ENDED);
	if (!link)
		return walk_stop(walk, WALK_AT_ROOT);
	if (link <= walk->fp)
		return walk_stop(walk, WALK_CHAIN_ENDED);
	walk->next_exit_fp = link;
	walk->count_at_entry = walk->count;
	return true;
}

static inline bool walk_skip_to_exit_frame(struct walk *walk)
{
	walk->count = walk->count_at_entry;
	walk->fp = walk->floor = walk->next_exit_fp;
	return walk_push(walk, WALK_GAP);
}

/* Moves up one frame. Returns false, with walk->end set, when the walk is over. */
static inline bool walk_step(struct walk *walk)
{
	struct frame_record record = { 0 };
	bool readable = walk->fp >= walk->floor && walk->fp % sizeof(__u64) == 0 &&
			walk_read(&record, sizeof(record), walk->fp);

	if (walk->fp == walk->next_exit_fp)
		walk->next_exit_fp = 0;
	if (walk->next_exit_fp && (!record.return_address || walk->fp > walk->next_exit_fp))
		return walk_skip_to_exit_frame(walk);
	if (!readable)
		return walk_stop(walk, WALK_CHAIN_ENDED);

	walk->floor = walk->fp + sizeof(record);
	walk->fp = record.caller_fp;
	/* A callback's entry frame returns to the stub's first byte, so no "minus one" here. */
	if (!walk->next_exit_fp && record.return_address >= walk->vm->entry_start &&
	    record.return_address < walk->vm->entry_end)
		return walk_cross_entry_frame(walk);
	return walk_push(walk, record.return_address);
}
