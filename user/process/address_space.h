/* The code that one program has mapped. */
#pragma once

#include "user/process/identity.h"
#include "user/symbol/binary_cache.h"

/* The kernel's default for all kinds of mappings together. */
#define MAX_MAPPINGS 65530

struct mapping {
	struct mapping_report report; /* its path is empty for anonymous memory */
	bool replaces_file;
	/* Set by address_space_open_files(): */
	bool is_opened;
	int open_error;
	struct mapped_code code;
	uint64_t bias; /* an address minus this is the ELF file's own */
};

struct address_space {
	const struct identity *identity;
	struct binary_cache *binaries;
	struct range_map *mappings;
	bool has_unopened_files;
	bool has_generated_code;
	bool is_over_limit;
	size_t next_recheck_size;
};

/* Starts with the parent's mappings, if there is a parent. */
void address_space_init(struct address_space *space, const struct identity *identity,
			struct binary_cache *binaries, const struct address_space *parent);
void address_space_clear(struct address_space *space);

/* Returns whether addresses that had a meaning may have another now. */
bool address_space_add(struct address_space *space, const struct mapping_report *report);
/* Call at a tick: the files may not be there later. */
void address_space_open_files(struct address_space *space);
/*
 * The kernel reports no munmap, so memory once reported as anonymous code may hold data by now,
 * such as a JIT's drafts. This makes the anonymous mappings what /proc says they are.
 */
void address_space_recheck_anonymous(struct address_space *space);

const struct mapping *address_space_find(const struct address_space *space, uint64_t address);
