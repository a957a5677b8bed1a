/* Opens each mapped file once, however many processes map it, and lets go of it when none does. */
#pragma once

#include "user/symbol/binary.h"

/* Where the code of one mapping comes from. */
struct mapped_code {
	struct binary *binary; /* NULL if the mapping is not ELF code */
	const struct segment *segment;
	uint64_t object_start; /* the ELF file's offset in the mapped file */
};

struct binary_cache;

int binary_cache_new(const struct debug_options *options, struct binary_cache **cache);
void binary_cache_free(struct binary_cache *cache);

/* What `size` bytes of the file at `file_offset` hold. Does not take over `fd`. */
struct mapped_code binary_cache_code(struct binary_cache *cache, int fd, uint64_t file_offset,
				     uint64_t size);
struct mapped_code binary_cache_vdso(struct binary_cache *cache);
void mapped_code_release(struct mapped_code code);

/* See binary_load_names(). */
const char *binary_cache_load_names(struct binary_cache *cache, struct binary *binary,
				    struct object_place place);
/* Closes the files that have long been unused. Returns whether others are waiting their turn. */
bool binary_cache_trim(struct binary_cache *cache);
