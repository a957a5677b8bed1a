/* The interpreted functions of one program, from the copies that ticks send ahead. */
#pragma once

#include "user/capture/sampler.h"
#include "user/process/sites.h"

struct functions {
	struct sampler *sampler;
	struct sites *sites;
	GHashTable *by_key; /* struct code_entry, by struct function_key; NULL until there is one */
	GQueue keys;	    /* oldest first */
	GHashTable *frames; /* ids, by struct interpreted_frame */
};

void functions_clear(struct functions *functions);
void functions_add(struct functions *functions, const struct vm *vm,
		   const struct function_record *record);
/* May be NO_FRAME. */
frame_id functions_frame(struct functions *functions, uint32_t vm_id,
			 struct interpreted_frame frame);
/* For when the profile is emptied. */
void functions_forget_frames(struct functions *functions);
