/* Makes one profile out of others. */
#pragma once

#include "user/profile/filter.h"

struct merging {
	const struct filter *filter; /* or NULL */
	uint64_t scale;		     /* of each count; zero is one */
	enum side side;
	bool expands_inlines; /* into frames */
};

/* Adds the stacks, the duration and the remarks. The unit and the period are the caller's. */
void profile_merge(struct profile *into, const struct profile *from, struct merging how);
/* A copy in which each inlined function is a frame, for the outputs that know only frames. */
struct profile *profile_with_inlines(const struct profile *profile);
