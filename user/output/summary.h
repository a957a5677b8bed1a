/* A profile in a screenful, for people. */
#pragma once

#include <stdio.h>

#include "user/profile/profile.h"

/* `rows` is the length of the table of functions. */
void write_summary(const struct profile *profile, unsigned rows, FILE *out);
/* For a comparison: the functions, tags and entries that changed most. */
void write_changes(const struct profile *profile, unsigned rows, FILE *out);
/* A line for each reason that samples were lost or cut. Returns whether there was any. */
bool write_flaws(const struct profile *profile, FILE *out);
