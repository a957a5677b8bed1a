/* A profile in a screenful, for people. */
#pragma once

#include <stdio.h>

#include "user/profile/profile.h"

void write_summary(const struct profile *profile, FILE *out);
