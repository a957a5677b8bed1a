/*
 * Frames of generated code whose true names may still be in the VM's buffer. Ticks are taken in
 * slices of time, each with its own draft of each frame, so that a record that comes late can still
 * name the ticks after its time and no others.
 */
#pragma once

#include "user/profile/profile.h"
#include "vmmap/code_entry.h"

struct late_names {
	GQueue slices; /* oldest first */
	bool is_open;
	uint64_t open_since;
};

/* Is given NULL where the code changed in the midst of a draft's ticks. */
typedef void rename_fn(void *context, frame_id draft, uint64_t address,
		       const struct code_entry *entry);

/* Leaves the drafts as they stand. */
void late_names_clear(struct late_names *late);
/* Call at each tick. Returns whether a slice begins, which must not use the drafts of another. */
bool late_names_move_to(struct late_names *late, uint64_t time, bool records_may_come);
/* While it is open. */
void late_names_add(struct late_names *late, uint64_t address, frame_id draft);
void late_names_apply(struct late_names *late, const struct code_entry *entry, rename_fn *rename,
		      void *context);
