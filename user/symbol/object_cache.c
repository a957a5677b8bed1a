#include "user/symbol/object_cache.h"

#include <inttypes.h>
#include <sys/stat.h>

struct cached_object {
	struct object *object; /* NULL records that there is none */
	uint64_t start;
};

struct object_cache {
	GHashTable *objects; /* of struct cached_object, by file and offset */
	struct object *vdso;
};

static void free_cached(void *cached)
{
	object_free(((struct cached_object *)cached)->object);
	g_free(cached);
}

struct object_cache *object_cache_new(void)
{
	struct object_cache *cache = g_new(struct object_cache, 1);

	cache->objects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_cached);
	cache->vdso = object_open_vdso();
	return cache;
}

void object_cache_free(struct object_cache *cache)
{
	g_hash_table_unref(cache->objects);
	object_free(cache->vdso);
	g_free(cache);
}

/* An offset of zero means the file itself; any other, the embedded file with code there. */
static const struct cached_object *look_up(struct object_cache *cache, int fd, uint64_t offset)
{
	struct stat file = { 0 };

	fstat(fd, &file);

	/* The time tells a file from the one that was copied over it. */
	g_autofree char *key = g_strdup_printf("%lx %lx %lx.%lx %" PRIx64, file.st_dev, file.st_ino,
					       file.st_mtim.tv_sec, file.st_mtim.tv_nsec, offset);
	struct cached_object *cached = g_hash_table_lookup(cache->objects, key);

	if (!cached) {
		cached = g_new0(struct cached_object, 1);
		cached->object =
			offset ? object_open_embedded(fd, offset, &cached->start) : object_open(fd);
		g_hash_table_insert(cache->objects, g_steal_pointer(&key), cached);
	}
	return cached;
}

static struct mapped_code code_in(const struct cached_object *cached, uint64_t file_offset,
				  uint64_t size)
{
	const struct segment *segment =
		cached->object ? object_code_at(cached->object, file_offset - cached->start, size)
			       : NULL;

	return (struct mapped_code){ segment ? cached->object : NULL, segment, cached->start };
}

struct mapped_code object_cache_code(struct object_cache *cache, int fd, uint64_t file_offset,
				     uint64_t size)
{
	const struct cached_object *outer = look_up(cache, fd, 0);
	struct mapped_code code = code_in(outer, file_offset, size);

	if (code.object || !outer->object)
		return code;
	return code_in(look_up(cache, fd, file_offset), file_offset, size);
}

struct mapped_code object_cache_vdso(struct object_cache *cache)
{
	return code_in(&(struct cached_object){ cache->vdso, 0 }, 0, UINT32_MAX);
}
