/* The cgroups (v2) that samples come from, and the containers that their names reveal. */
#pragma once

#include "user/source/machine.h"

struct cgroup_names {
	char *path;
	char *container; /* or NULL */
};

struct cgroups;

struct cgroups *cgroups_new(struct machine *machine);
void cgroups_free(struct cgroups *cgroups);
/* Valid until the next call. NULL if the tick program no longer has the names. */
const struct cgroup_names *cgroups_find(struct cgroups *cgroups, uint64_t id);

/* The id of the innermost container in a cgroup's path, or NULL. */
char *cgroup_container(const char *path);
