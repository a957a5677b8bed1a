/* The kernel's account of processes and their code, from perf's side-band records. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "vmmap/base/span.h"

/* An executable mapping, as the kernel describes it. */
struct mapping_report {
	struct span span;
	uint64_t file_offset;
	uint64_t inode; /* zero if no file backs it */
	const char *path;
	uint64_t time; /* when it was so */
};

struct side_event {
	enum {
		SIDE_FORK, /* of a process, not a thread */
		SIDE_EXEC,
		SIDE_MAP,
		SIDE_THREAD_EXIT,
		SIDE_LOST, /* events from this time on may be missing */
	} type;
	uint64_t time; /* on the samples' clock */
	pid_t pid;
	pid_t parent;
	bool is_main_thread;
	struct mapping_report mapping;
};

struct sideband;

struct sideband *sideband_new(void);
void sideband_free(struct sideband *sideband);

/*
 * Follows the CPU, or does so anew. Returns a descriptor that signals when its ring is half full,
 * or -errno: -ENODEV, which is not reported, if the CPU is offline.
 */
int sideband_start_cpu(struct sideband *sideband, int cpu);
/* Queues what the rings hold, and returns the latest time seen so far. */
uint64_t sideband_read(struct sideband *sideband);
/* Takes the earliest queued event, unless it is after `time`. It lasts until the next read. */
const struct side_event *sideband_next(struct sideband *sideband, uint64_t time);
