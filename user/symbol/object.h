/* An ELF file whose code is mapped somewhere. Addresses are the file's own. */
#pragma once

#include <glib.h>

#include "user/symbol/symbol_table.h"

struct segment {
	struct span span;
	uint64_t file_offset, file_size;
	bool is_code, is_writable;
};

struct object {
	int fd;
	Elf *elf;
	char *build_id; /* in hexadecimal, or NULL */
	GArray *segments;
	struct span image; /* all segments */
	struct span data;  /* the writable ones */
	struct symbol_table *symbols;
};

/* These return NULL for anything but an ELF file. None takes over `fd`. */
struct object *object_open(int fd);
/*
 * Opens the ELF file that is stored inside `fd` and has code at `file_offset`, as in an executable
 * with a program appended to it. Sets `start` to where it begins.
 */
struct object *object_open_embedded(int fd, uint64_t file_offset, uint64_t *start);
/* The kernel gives every 64-bit process the same vDSO, so this is the profiler's own. */
struct object *object_open_vdso(void);
void object_free(struct object *object);

/* The code segment that a mapping of `size` bytes at `file_offset` shows, or NULL. */
const struct segment *object_code_at(const struct object *object, uint64_t file_offset,
				     uint64_t size);
/* Reads from a segment that is never written, so that the file can stand in for memory. */
bool object_read_constant(const struct object *object, uint64_t address, void *into, size_t size);
