#pragma once

#include "user/profile/profile.h"

/* A copy in which each inlined function is a frame, for the outputs that know only frames. */
struct profile *profile_with_inlines(const struct profile *profile);
