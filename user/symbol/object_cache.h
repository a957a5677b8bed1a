/* Opens each mapped file once, however many processes map it. */
#pragma once

#include "user/symbol/object.h"

/* Where the code of one mapping comes from. */
struct mapped_code {
	struct object *object; /* NULL if the mapping is not ELF code */
	const struct segment *segment;
	uint64_t object_start; /* the object's offset in the mapped file */
};

struct object_cache;

struct object_cache *object_cache_new(void);
void object_cache_free(struct object_cache *cache);

/* What `size` bytes of the file at `file_offset` hold. Does not take over `fd`. */
struct mapped_code object_cache_code(struct object_cache *cache, int fd, uint64_t file_offset,
				     uint64_t size);
struct mapped_code object_cache_vdso(struct object_cache *cache);
