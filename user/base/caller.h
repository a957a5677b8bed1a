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

/* Whom work that needs no privilege runs as. For root it is the caller, or else nobody. */
struct caller caller_unprivileged(void);
/* Makes those the only ids of this process, with no other groups if it may drop them. */
int caller_switch_ids(struct caller caller);
