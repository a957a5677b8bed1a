/* The code that one program has mapped, and the adapters' window on its process. */
#pragma once

#include "user/process/procfs.h"
#include "user/symbol/object_cache.h"

struct mapping {
	struct span span;
	char *path; /* empty for anonymous memory */
	uint64_t file_offset;
	struct mapped_code code;
	uint64_t bias; /* an address minus this is the object's own */
};

struct address_space {
	struct target target; /* first, so that the two pointers convert */
	const struct identity *identity;
	struct object_cache *objects;
	struct range_map *mappings;
	int memory_fd;
};

/* Starts with the parent's mappings, if there is a parent. */
void address_space_init(struct address_space *space, const struct identity *identity,
			struct object_cache *objects, const struct address_space *parent);
void address_space_clear(struct address_space *space);

/* Returns whether any address changed its meaning. */
bool address_space_add(struct address_space *space, const struct mapping_report *report);
/*
 * The kernel reports no munmap, so memory once reported as anonymous code may hold data by now,
 * such as a JIT's drafts. This makes the anonymous mappings what /proc says they are.
 */
void address_space_recheck_anonymous(struct address_space *space);
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);
/* The name that programs call the function at `address` by, if an ifunc chose it; or NULL. */
const char *address_space_ifunc_name(struct address_space *space, uint64_t address);
