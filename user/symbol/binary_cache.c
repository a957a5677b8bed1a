#include "user/symbol/binary_cache.h"

#include <inttypes.h>

#include "user/base/clock.h"

/* Long enough for the next run of a build's compiler. An open file keeps its mount busy. */
#define KEEP_UNUSED (3 * SECOND)

struct cached_binary {
	struct binary *binary;
	uint64_t start;
};

struct binary_cache {
	GHashTable *binaries; /* of struct cached_binary, by file and offset */
	struct binary *vdso;
	struct debug_files *debug_files;
	enum dwarf_use dwarf;
};

static void free_cached(void *cached)
{
	binary_free(((struct cached_binary *)cached)->binary);
	g_free(cached);
}

int binary_cache_new(const struct debug_options *options, struct binary_cache **out)
{
	struct debug_files *debug_files;
	int err = debug_files_new(options, &debug_files);

	if (err)
		return err;
	*out = g_new(struct binary_cache, 1);
	**out = (struct binary_cache){
		.binaries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_cached),
		.vdso = binary_new(object_open_vdso()),
		.debug_files = debug_files,
		.dwarf = options->dwarf,
	};
	return 0;
}

void binary_cache_free(struct binary_cache *cache)
{
	if (!cache)
		return;
	g_hash_table_unref(cache->binaries);
	binary_free(cache->vdso);
	debug_files_free(cache->debug_files);
	g_free(cache);
}

/* An offset of zero means the file itself; any other, the embedded file with code there. */
static struct cached_binary look_up(struct binary_cache *cache, int fd, uint64_t offset)
{
	struct stat file = { 0 };

	fstat(fd, &file);

	/* Unlike the time of the last write, that of the last change cannot be set back. */
	g_autofree char *key =
		g_strdup_printf("%lx %lx %lx %" PRIx64 " %" PRIx64, file.st_dev, file.st_ino,
				file.st_size, nanoseconds(file.st_ctim), offset);
	const struct cached_binary *known = g_hash_table_lookup(cache->binaries, key);
	struct cached_binary found = known ? *known : (struct cached_binary){ 0 };

	if (!known)
		found.binary = binary_new(offset ? object_open_embedded(fd, offset, &found.start)
						 : object_open(fd));
	if (!known && found.binary)
		g_hash_table_insert(cache->binaries, g_steal_pointer(&key),
				    g_memdup2(&found, sizeof(found)));
	if (found.binary)
		found.binary->last_used = clock_now(CLOCK_MONOTONIC);
	return found;
}

static struct mapped_code use_code(struct cached_binary cached, uint64_t file_offset, uint64_t size)
{
	const struct segment *segment =
		cached.binary
			? object_code_at(cached.binary->object, file_offset - cached.start, size)
			: NULL;

	if (!segment)
		return (struct mapped_code){ 0 };
	cached.binary->users++;
	return (struct mapped_code){ cached.binary, segment, cached.start };
}

struct mapped_code binary_cache_code(struct binary_cache *cache, int fd, uint64_t file_offset,
				     uint64_t size)
{
	struct cached_binary outer = look_up(cache, fd, 0);
	struct mapped_code code = use_code(outer, file_offset, size);

	if (code.binary || !outer.binary)
		return code;
	return use_code(look_up(cache, fd, file_offset), file_offset, size);
}

struct mapped_code binary_cache_vdso(struct binary_cache *cache)
{
	return use_code((struct cached_binary){ cache->vdso, 0 }, 0, UINT32_MAX);
}

void mapped_code_release(struct mapped_code code)
{
	if (code.binary && !--code.binary->users)
		code.binary->last_used = clock_now(CLOCK_MONOTONIC);
}

const char *binary_cache_load_names(struct binary_cache *cache, struct binary *binary,
				    struct object_place place)
{
	return binary_load_names(binary, cache->debug_files, cache->dwarf, place);
}

bool binary_cache_trim(struct binary_cache *cache)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);
	struct cached_binary *cached;
	GHashTableIter all;
	bool any_wait = false;

	g_hash_table_iter_init(&all, cache->binaries);
	while (g_hash_table_iter_next(&all, NULL, (void **)&cached)) {
		if (cached->binary->users)
			continue;
		if (now - cached->binary->last_used > KEEP_UNUSED)
			g_hash_table_iter_remove(&all);
		else
			any_wait = true;
	}
	return any_wait;
}
