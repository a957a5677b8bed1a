/* Puts an interpreter's frames in their places among a walk's addresses. */
#pragma once

#include "user/process/process.h"

/* With a frame_id, a word that is no address and no mark. */
#define WALK_FRAME (WALK_EXIT | WALK_EXACT)

/* Stands before frames whose place among the native ones is unknown. */
#define WALK_UNPLACED (WALK_EXIT | 4)

static inline bool is_interpreted(uint64_t word)
{
	return (word & WALK_FRAME) == WALK_FRAME;
}

/*
 * Each run of them takes the place of the native frame that interprets it. Returns whether that is
 * the leaf. The tick's walked frames last until the next call.
 */
bool weave_interpreted_frames(struct process *process, struct tick *tick);
