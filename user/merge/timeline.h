/* Replays ticks and side-band events in the order they happened, and counts each tick's stack. */
#pragma once

#include "user/process/process_table.h"

struct timeline;

/* What a batch held. */
enum batch {
	BATCH_EMPTY,
	BATCH_OF_TICKS,
	BATCH_OF_STARTING_VM,
};

struct timeline *timeline_new(struct sampler *sampler, struct sideband *sideband,
			      struct process_table *processes, struct profile *profile);
void timeline_free(struct timeline *timeline);

enum batch timeline_advance(struct timeline *timeline);
/* Call once, when the sampler has stopped. */
void timeline_finish(struct timeline *timeline);
