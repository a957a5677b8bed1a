/* Runs a recording through the real stages. It needs no privilege, only the binaries that were
 * mapped. */
#pragma once

#include "user/symbol/binary_cache.h"
#include "user/symbol/line_queue.h"

/* Reads a recording from `fd`, which it takes over, and counts its samples in the profile. */
int replay(int fd, struct binary_cache *binaries, struct profile *profile,
	   struct line_queue *lines);
