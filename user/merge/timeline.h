/* Replays ticks and side-band events in the order they happened, and counts each tick's stack. */
#pragma once

#include "user/process/process_table.h"

struct timeline;

struct timeline *timeline_new(struct sampler *sampler, struct sideband *sideband,
			      struct process_table *processes, struct profile *profile);
void timeline_free(struct timeline *timeline);

/* Takes one batch. Returns how long to wait for the next, or zero to wait for a signal. */
int64_t timeline_advance(struct timeline *timeline);
/* Counts the lost ticks, and forgets the profile's frames. */
void timeline_close_interval(struct timeline *timeline);
