#include "user/symbol/binary_cache.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "user/base/clock.h"
#include "user/symbol/embedded.h"

/* This is long enough for the next run of a build's compiler. An open file keeps its mount busy. */
#define KEEP_UNUSED (3 * SECOND)
#define MAX_EMBEDDED_CANDIDATES 4

struct cached_binary {
	struct binary_cache *cache;
	char *key;
	struct binary *binary;
	uint64_t start; /* Its offset in the mapped file. */
	unsigned users;
	uint64_t unused_since; /* Zero until a trimming has seen it unused. */
	/* The search for an embedded file need not be repeated for code at the same offset. */
	uint64_t code_offset, embedded_start;
	/* An embedded file is a copy, for which this budget pays. */
	struct budget *payer;
	uint64_t cost;
};

struct binary_cache {
	GHashTable *binaries; /* Of struct cached_binary, by key. */
	GHashTable *unused;   /* The set of those that have no users. */
	struct cached_binary vdso;
	struct debug_files *debug_files;
	enum dwarf_use dwarf;
};

static void free_cached(void *item)
{
	struct cached_binary *cached = item;

	if (cached->payer)
		budget_refund(cached->payer, EXPENSE_COPIED_FILES, cached->cost);
	budget_release(cached->payer);
	binary_free(cached->binary);
	g_free(cached->key);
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
		.binaries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_cached),
		.unused = g_hash_table_new(NULL, NULL),
		.vdso = { *out, .binary = binary_new(object_open_vdso()), .users = 1 },
		.debug_files = debug_files,
		.dwarf = options->dwarf,
	};
	return 0;
}

void binary_cache_free(struct binary_cache *cache)
{
	if (!cache)
		return;
	g_hash_table_unref(cache->unused);
	g_hash_table_unref(cache->binaries);
	binary_free(cache->vdso.binary);
	debug_files_free(cache->debug_files);
	g_free(cache);
}

static int open_binary(struct cached_binary *cached, int fd, struct budget *budget)
{
	struct object *object = NULL;
	int err = budget_spend(budget, EXPENSE_NEW_FILES, 1);

	if (!err && cached->start)
		err = embedded_open(fd, cached->start, budget, &object, &cached->cost);
	else if (!err)
		object = object_open(fd);
	cached->binary = binary_new(object);
	cached->payer = object && cached->start ? budget_hold(budget) : NULL;
	return object ? 0 : err ?: -ENOEXEC;
}

/* Finds the ELF file that begins at `start` in the file. */
static int look_up(struct binary_cache *cache, int fd, uint64_t start, struct budget *budget,
		   struct cached_binary **found)
{
	struct stat file = { 0 };

	fstat(fd, &file);

	/* Unlike the time of the last write, that of the last change cannot be set back. */
	g_autofree char *key =
		g_strdup_printf("%lx %lx %lx %" PRIx64 " %" PRIx64, file.st_dev, file.st_ino,
				file.st_size, nanoseconds(file.st_ctim), start);
	struct cached_binary opened = { cache, key, .start = start };

	*found = g_hash_table_lookup(cache->binaries, key);
	if (*found) {
		(*found)->unused_since = 0;
		return 0;
	}

	int err = has_elf_magic_at(fd, start) ? open_binary(&opened, fd, budget) : -ENOENT;

	if (err)
		return err;
	*found = g_memdup2(&opened, sizeof(opened));
	g_hash_table_insert(cache->binaries, g_steal_pointer(&key), *found);
	g_hash_table_add(cache->unused, *found);
	return 0;
}

struct mapped_code mapped_code_hold(struct mapped_code code)
{
	if (code.entry && !code.entry->users++)
		g_hash_table_remove(code.entry->cache->unused, code.entry);
	return code;
}

void mapped_code_release(struct mapped_code code)
{
	if (!code.entry || --code.entry->users)
		return;
	code.entry->unused_since = 0;
	g_hash_table_add(code.entry->cache->unused, code.entry);
}

static struct mapped_code code_in(struct cached_binary *cached, struct span bytes)
{
	const struct segment *segment =
		cached->binary
			? object_code_at(binary_object(cached->binary), bytes.start - cached->start,
					 bytes.end - bytes.start)
			: NULL;

	if (!segment)
		return (struct mapped_code){ 0 };
	return mapped_code_hold(
		(struct mapped_code){ cached->binary, segment, cached->start, cached });
}

static int find_embedded(struct cached_binary *outer, int fd, struct span bytes,
			 struct budget *budget, struct mapped_code *found)
{
	uint64_t from = outer->code_offset == bytes.start ? outer->embedded_start : bytes.start;
	struct mapped_code code = { 0 };

	for (int tried = 0; !code.binary && tried < MAX_EMBEDDED_CANDIDATES; tried++) {
		uint64_t start = embedded_find_start(fd, from, budget);
		struct cached_binary *inner;

		if (!start)
			break;

		int err = look_up(outer->cache, fd, start, budget, &inner);

		if (err == -EDQUOT)
			return err;
		if (!err)
			code = code_in(inner, bytes);
		from = start - getpagesize();
	}
	if (code.binary) {
		outer->code_offset = bytes.start;
		outer->embedded_start = code.object_start;
	}
	*found = code;
	return 0;
}

int binary_cache_code(struct binary_cache *cache, int fd, struct span bytes, struct budget *budget,
		      struct mapped_code *code)
{
	struct cached_binary *outer;
	int err = look_up(cache, fd, 0, budget, &outer);

	*code = err ? (struct mapped_code){ 0 } : code_in(outer, bytes);
	if (!err && !code->binary)
		err = find_embedded(outer, fd, bytes, budget, code);
	return err == -ENOENT ? 0 : err;
}

struct mapped_code binary_cache_vdso(struct binary_cache *cache)
{
	return code_in(&cache->vdso, (struct span){ 0, UINT32_MAX });
}

int binary_cache_load_names(struct binary_cache *cache, struct binary *binary,
			    struct object_place place)
{
	return binary_load_names(binary, cache->debug_files, cache->dwarf, place);
}

int binary_cache_fd(const struct binary_cache *cache)
{
	return debug_files_fd(cache->debug_files);
}

static void offer_download(void *key, void *item, void *build_id)
{
	const struct cached_binary *cached = item;

	if (cached->binary && !g_strcmp0(binary_awaited_file(cached->binary), build_id))
		binary_take_download(cached->binary, cached->cache->debug_files);
}

bool binary_cache_take_downloads(struct binary_cache *cache)
{
	bool any = false;

	for (const char *build_id; (build_id = debug_files_next_arrival(cache->debug_files));
	     any = true) {
		g_hash_table_foreach(cache->binaries, offer_download, (void *)build_id);
		offer_download(NULL, &cache->vdso, (void *)build_id);
	}
	return any;
}

static gboolean close_if_stale(void *item, void *same, void *now)
{
	struct cached_binary *cached = item;

	cached->unused_since = cached->unused_since ?: *(uint64_t *)now;
	return *(uint64_t *)now - cached->unused_since > KEEP_UNUSED &&
	       g_hash_table_remove(cached->cache->binaries, cached->key);
}

bool binary_cache_trim(struct binary_cache *cache, uint64_t now)
{
	g_hash_table_foreach_remove(cache->unused, close_if_stale, &now);
	return g_hash_table_size(cache->unused);
}
