/* A file that a profile will be written to, whole or not at all. */
#pragma once

#include <sys/types.h>

#include "user/profile/profile.h"

#define OUTPUT_ENDINGS ".svg, .folded or .pb.gz"

struct output_file;

bool output_has_known_ending(const char *path);
/* Makes sure that the file can be written, and leaves nothing behind. -1 keeps the owner. */
int output_file_new(const char *path, uid_t owner, gid_t group, struct output_file **file);
void output_file_free(struct output_file *file);

int output_file_write(const struct output_file *file, const struct profile *profile);
const char *output_file_path(const struct output_file *file);
