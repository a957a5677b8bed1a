#pragma once

#include "user/profile/profile.h"
#include "vmmap/vm.h"

/* The frame for an address in an entry, or NO_FRAME. `vm` spells its name, unless it is NULL. */
frame_id code_frame(struct profile *profile, const struct vm *vm, const struct code_entry *entry,
		    uint64_t address);
