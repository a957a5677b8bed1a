/* Finds the symbols and DWARF that were split off an ELF file. */
#pragma once

#include "user/symbol/debuginfod.h"
#include "user/symbol/object.h"

enum dwarf_use {
	DWARF_UNUSED,
	DWARF_UNLESS_COSTLY,
	DWARF_AT_ANY_COST
};

struct debug_options {
	GPtrArray *folders;	     /* searched, with their subfolders, by build id */
	const char *debuginfod_urls; /* or NULL */
	enum dwarf_use dwarf;
};

/* Where a process has the file. */
struct object_place {
	int root_fd;
	const char *path;
};

struct debug_files;

int debug_files_new(const struct debug_options *options, struct debug_files **files);
void debug_files_free(struct debug_files *files);

/*
 * These two return NULL if there is none, or none yet. If they have asked debuginfod for it, they
 * set `awaited` to its build id, which the caller frees. Ask again once that has arrived.
 */
struct object *debug_files_find(struct debug_files *files, const struct object *object,
				struct object_place place, char **awaited);
/* Finds the file of DWARF that dwz factored out of `debug_file`. */
struct object *debug_files_find_shared(struct debug_files *files, const struct object *debug_file,
				       int root_fd, char **awaited);
/* MiniDebugInfo: a compressed symbol table in a section. */
struct object *debug_files_unpack_mini(const struct object *object);

/* A descriptor that is readable when a download has ended, or -1 if there can be none. */
int debug_files_fd(const struct debug_files *files);
/*
 * Returns the build id of a download that has ended, or NULL. Its file is at hand until the next
 * call.
 */
const char *debug_files_next_arrival(struct debug_files *files);
