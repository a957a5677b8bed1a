/*
 * All that an adapter may do to a process: read it. user/ implements this for a live process, and
 * tests for a buffer. Nothing that comes through here can be trusted.
 */
#pragma once

#include "vmmap/base/span.h"

/* An executable mapping. */
struct target_mapping {
	struct span span;
	const char *path; /* empty for anonymous memory */
	bool is_elf;
	bool is_foreign; /* of another processor or word size than the profiler */
	/* Of an ELF file: where it is loaded, as a whole and for its writable segments. */
	uint64_t bias;
	struct span image;
	struct span data;
};

enum symbol_scope {
	SYMBOL_EXPORTED, /* cheap: the table is small */
	SYMBOL_ANY,
};

struct target {
	/* Reads all `size` bytes or fails. */
	bool (*read)(struct target *target, uint64_t address, void *into, size_t size);
	/* Finds the mapping that holds `address`, or else the next one above it. */
	bool (*next_mapping)(struct target *target, uint64_t address, struct target_mapping *found);
	/* Finds a symbol of the ELF file that is mapped at `address`. */
	bool (*find_symbol)(struct target *target, uint64_t address, enum symbol_scope scope,
			    const char *name, struct span *found);
	bool (*find_section)(struct target *target, uint64_t address, const char *name,
			     struct span *found);
	/* Opens the file named as that one is, with `ending` added. A descriptor or -errno. */
	int (*open_beside)(struct target *target, uint64_t address, const char *ending);
	/*
	 * Keep what was worked out about the ELF file at `address` for the same user's other
	 * processes. Values are GLib reference-counted boxes, and each holder has its own
	 * reference.
	 */
	void (*remember)(struct target *target, uint64_t address, const char *key, void *value,
			 void (*clear)(void *value));
	void *(*recall)(struct target *target, uint64_t address, const char *key);
};

static inline bool target_mapping_at(struct target *target, uint64_t address,
				     struct target_mapping *found)
{
	return target->next_mapping(target, address, found) && span_contains(found->span, address);
}
