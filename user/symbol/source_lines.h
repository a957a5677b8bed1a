/* Source lines and inlined functions, from DWARF. Addresses are the file's own. */
#pragma once

#include "user/symbol/object.h"

struct source_place {
	const char *function; /* perhaps mangled; NULL for the physical function */
	const char *file;
	unsigned line;
};

struct source_lines;

/* NULL if the DWARF cannot be read. `shared` is the file that dwz made, if there is one. */
struct source_lines *source_lines_new(const struct object *object, const struct object *shared);
void source_lines_free(struct source_lines *lines);
/* Of struct source_place, the physical function first; empty if the address has no line. */
GArray *source_lines_at(struct source_lines *lines, uint64_t address);
