/* A profile in a screenful, for people. */
#pragma once

#include <stdio.h>

#include "user/profile/profile.h"

void write_summary(const struct profile *profile, FILE *out);
/* A line for each reason that samples were lost or cut. Returns whether there was any. */
bool write_flaws(const struct profile *profile, FILE *out);
