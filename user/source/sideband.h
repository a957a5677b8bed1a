/* The kernel's account of processes and their code, from perf's side-band records. */
#pragma once

#include "user/source/event.h"

struct sideband;

struct sideband *sideband_new(void);
void sideband_free(struct sideband *sideband);

/*
 * Follows the CPU, or does so anew. Returns a descriptor that signals when its ring is half full,
 * or a negative errno. That is -ENODEV, which is not reported, if the CPU is offline.
 */
int sideband_start_cpu(struct sideband *sideband, int cpu);
/* Queues what the rings hold, and returns the latest time seen so far. */
uint64_t sideband_read(struct sideband *sideband);
/* Moves the queued events up to `time` to the end of `events`. */
void sideband_take(struct sideband *sideband, uint64_t time, GPtrArray *events);
