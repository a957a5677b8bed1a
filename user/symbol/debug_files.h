/* Finds the symbols and DWARF that were split off an ELF file. */
#pragma once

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

/* These return NULL if there is none. */
struct object *debug_files_find(struct debug_files *files, const struct object *object,
				struct object_place place);
/* The file of DWARF that dwz factored out of `debug_file`. */
struct object *debug_files_find_shared(struct debug_files *files, const struct object *debug_file,
				       int root_fd);
/* MiniDebugInfo: a compressed symbol table in a section. */
struct object *debug_files_unpack_mini(const struct object *object);
