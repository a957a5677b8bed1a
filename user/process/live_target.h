/* The adapters' window on a running program. */
#pragma once

#include "user/process/address_space.h"

struct live_target {
	struct target target; /* first, so that the two pointers convert */
	struct address_space *space;
	int memory_fd;
};

void live_target_init(struct live_target *live, struct address_space *space);
void live_target_clear(struct live_target *live);

/* The name that programs call the function at `address` by, if an ifunc chose it; or NULL. */
const char *live_target_ifunc_name(struct live_target *live, uint64_t address);
