/* Opens each mapped file once, however many processes map it, and lets go of it when none does. */
#pragma once

#include "user/symbol/binary.h"
#include "vmmap/base/budget.h"

/* Where the code of one mapping comes from. Each of these keeps its binary open. */
struct mapped_code {
	struct binary *binary; /* NULL if the mapping is not ELF code. */
	const struct segment *segment;
	uint64_t object_start; /* The offset of the ELF file in the mapped file. */
	struct cached_binary *entry;
};

struct binary_cache;

int binary_cache_new(const struct debug_options *options, struct binary_cache **cache);
void binary_cache_free(struct binary_cache *cache);

/*
 * Finds what the `bytes` of a file hold, which may be no ELF code. It does not take over `fd`. It
 * returns -ENOEXEC for an ELF file that cannot be read, and -EDQUOT if the budget is spent.
 */
int binary_cache_code(struct binary_cache *cache, int fd, struct span bytes, struct budget *budget,
		      struct mapped_code *code);
struct mapped_code binary_cache_vdso(struct binary_cache *cache);
struct mapped_code mapped_code_hold(struct mapped_code code);
void mapped_code_release(struct mapped_code code);

/* See binary_load_names(). */
int binary_cache_load_names(struct binary_cache *cache, struct binary *binary,
			    struct object_place place);
/* See debug_files_fd(). */
int binary_cache_fd(const struct binary_cache *cache);
/* Hands the downloads that have ended to their binaries. Returns whether there were any. */
bool binary_cache_take_downloads(struct binary_cache *cache);
/* Closes the files that have long been unused. Returns whether others are waiting their turn. */
bool binary_cache_trim(struct binary_cache *cache, uint64_t now);
