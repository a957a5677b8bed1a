/*
 * What libvmmap leaves in the VM's memory for the profiler. It has a section to itself, as section
 * headers outlast stripping. Fields may be added at the end; any other change takes a new version.
 */
#pragma once

#include "vmmap/lib/vmmap.h"

#define VMMAP_SECTION "vmmap_description"
#define VMMAP_VERSION 1
/* In a tag, with an entry's address. */
#define VMMAP_RUNTIME_BIT ((uintptr_t)1 << (8 * sizeof(uintptr_t) - 1))

struct vmmap_description {
	uint32_t version;    /* zero until all the rest is written */
	int32_t thread_slot; /* from the thread pointer to the address of the thread's structure */
	struct vmmap_field tag, exit_frame;
	uint32_t tag_count;
	char name[VMMAP_NAME_SIZE];
	char tag_names[VMMAP_MAX_TAGS][VMMAP_NAME_SIZE];
	struct vmmap_frames frames;
};

static inline int vmmap_frames_are_complete(const struct vmmap_frames *frames)
{
	return !frames->innermost.exists ||
	       (frames->caller.exists && frames->pc.exists && frames->anchor.exists &&
		frames->growth >= VMMAP_GROWS_ANYWHERE && frames->growth <= VMMAP_GROWS_DOWN);
}
