/* All that is known of one ELF file, shared by every process that maps it. */
#pragma once

#include "user/symbol/debug_files.h"
#include "user/symbol/symbol_table.h"

struct binary {
	struct object *object;
	struct symbol_table *symbols;
	GData *memos; /* what the unwinder and the adapters have worked out about it */

	unsigned users;
	uint64_t last_used;

	/* Set by binary_load_names(): */
	bool is_loaded, has_names;
	struct object *debug_file;
	const struct object *dwarf; /* whichever of the two has it, if lines are wanted; or NULL */
	struct object *shared_dwarf;
	enum dwarf_use dwarf_use;
};

/* Takes over `object`. NULL gives NULL. */
struct binary *binary_new(struct object *object);
void binary_free(struct binary *binary);

/* Works once, when the first sample needs it. Returns NULL, or what the user should know. */
const char *binary_load_names(struct binary *binary, struct debug_files *files,
			      enum dwarf_use dwarf, struct object_place place);
bool binary_function_at(struct binary *binary, uint64_t address, struct symbol *found);
