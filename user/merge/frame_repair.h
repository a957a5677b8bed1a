/*
 * A chain of frame pointers misleads in two ways. It hides the caller of a function that has no
 * frame, and shows a junk caller for one that has pushed an extra frame record. Either can happen
 * only in the innermost frame of a chain, as every other is in an ordinary call.
 */
#pragma once

#include "user/merge/trace.h"

/*
 * The leaf's callers were found by frame pointers. `has_entry_frames` says that the thread's VM
 * enters managed code only through those, so that no native frame can be its direct caller.
 */
void trace_repair_chained_leaf(struct trace *trace, bool has_entry_frames);
/* The leaf is managed code that has set its exit frame, just before or after a call. */
void trace_repair_leaf_at_exit_frame(struct trace *trace);
/* Managed code has called native code and left no exit frame. `index` follows the native frames. */
void trace_repair_leaf_call(struct trace *trace, uint32_t index, const struct vm_activity *activity,
			    bool has_entry_frames);
