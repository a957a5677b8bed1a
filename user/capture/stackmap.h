/* Reads stacks out of the two in-kernel stackmaps, and recycles their ids. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/record.h"

/* Leaf first. */
struct addresses {
	const __u64 *at;
	uint32_t count;
	bool hit_limit; /* there may have been more */
};

struct stackmaps;

/* `active` is the tick program's switch between the two maps. */
struct stackmaps *stackmaps_new(const int fds[2], uint32_t max_frames, volatile __u8 *active);
void stackmaps_free(struct stackmaps *maps);

/*
 * The stack that `ref` stands for, valid until the next recycling, or none if it cannot be had.
 * `leaf` is the pc that it must begin with.
 */
struct addresses stackmaps_resolve(struct stackmaps *maps, unsigned which, struct stack_ref ref,
				   const __u64 *inline_frames, uint64_t leaf);
/* Call after each batch of records. */
void stackmaps_recycle(struct stackmaps *maps);
