/* Orders stacks by their names, for the outputs that draw or list them as a tree. */
#pragma once

#include "user/profile/profile.h"

/* How many frames, from the root, the two stacks spell alike. */
uint32_t profile_common_depth(const struct profile *profile, const struct stack *a,
			      const struct stack *b);
/* The stacks in the order of their names, so that those with a common root are neighbours. */
GPtrArray *profile_sorted_stacks(const struct profile *profile);
