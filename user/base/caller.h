/* The user who typed sudo. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Both are -1 when the profiler was not started through sudo. */
struct caller {
	uid_t user;
	gid_t group;
};

struct caller caller_find(void);
/* Gives up root for the caller's ids, groups and home. Returns 0 or -errno. */
int caller_become(struct caller caller);
