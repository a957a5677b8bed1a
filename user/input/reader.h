/* The forms that a profile can be read from. Each reader fills an empty profile. */
#pragma once

#include "user/profile/profile.h"

#define MAX_INPUT_SIZE (512 * 1024 * 1024)
#define MAX_INPUT_DEPTH 65536
#define TOO_DEEP "a stack is deeper than the limit of 65,536 frames"
#define TOO_MUCH "its counts add up to more than 2^63"

/* These return NULL, or what is wrong, to be freed. A NUL follows the bytes. */
char *read_pprof(const uint8_t *bytes, size_t size, struct profile *profile);
char *read_folded(char *text, size_t size, struct profile *profile);
/* Tells the two apart by their content. */
char *read_profile(uint8_t *bytes, size_t size, struct profile *profile);

/* A path, or "-" for standard input; gzipped or not. Reports a failure. */
int read_profile_file(const char *path, struct profile **profile);

/* For files that say nothing but names. `caller` may be NULL. */
enum frame_kind kind_of_name(const char *name, const char *caller);
/* Fills in the tag, the entry and the flaws that the frames show. */
void label_by_frames(struct profile *profile, const frame_id *frames, uint32_t depth,
		     struct labels *labels);
