/*
 * A new file that gets its name only when it is complete, so that a writer that fails or is killed
 * leaves the older file whole, and nothing else.
 */
#pragma once

#include <sys/types.h>

struct pending_file;

int pending_file_new(int folder_fd, struct pending_file **file);
/* Discards the file, unless it has been published. */
void pending_file_free(struct pending_file *file);
int pending_file_fd(const struct pending_file *file);

/* Puts it in the place of whatever has that name. */
int pending_file_publish(struct pending_file *file, const char *name);
/* Removes the hidden files that killed profilers left in the folder. */
void pending_file_remove_stale(int folder_fd);
