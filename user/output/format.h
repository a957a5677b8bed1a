/* The forms that a profile can be written in. */
#pragma once

#include <stdio.h>

#include "user/profile/profile.h"

/* Each returns 0 or -errno. Errors of the stream itself are left for the caller to find. */
int write_folded(const struct profile *profile, FILE *out);
int write_svg(const struct profile *profile, FILE *out);
int write_pprof(const struct profile *profile, FILE *out);
