/*
 * libdwfl can search too, but it would open, as root and in the profiler's own tree, whatever path
 * a target's file names, and map it. Here each candidate must be a regular file beneath the right
 * root, of the right owner, that proves by build id or checksum to belong to the object.
 */
#include "user/symbol/debug_files.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <lzma.h>
#include <unistd.h>
#include <zlib.h>

#include "user/base/log.h"
#include "user/base/safe_open.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_MINI_SIZE (64 * 1024 * 1024)
#define MAX_CHECKSUMMED_SIZE (1024 * 1024 * 1024)

struct debug_files {
	GHashTable *paths; /* of the files in the user's folders, by build id */
	struct debuginfod *debuginfod;
	struct download arrival; /* Its build id is NULL if there is none. */
};

/* What a candidate must match. */
struct wanted {
	const char *build_id;
	uint32_t checksum; /* used when there is no build id */
	uid_t owner;	   /* or root; -1 for anyone */
};

static bool has_checksum(const struct object *object, uint32_t wanted)
{
	uint8_t chunk[65536];
	uint32_t checksum = 0;
	off_t at = 0;

	if (object->when_opened.st_size > MAX_CHECKSUMMED_SIZE)
		return false;
	for (ssize_t got; at < object->when_opened.st_size &&
			  (got = pread(object->fd, chunk, sizeof(chunk), at)) > 0;
	     at += got)
		checksum = crc32(checksum, chunk, got);
	return checksum == wanted;
}

static bool matches(const struct object *candidate, const struct wanted *wanted)
{
	uid_t owner = candidate->when_opened.st_uid;

	if (owner && owner != wanted->owner && wanted->owner != (uid_t)-1)
		return false;
	return wanted->build_id ? !g_strcmp0(candidate->build_id, wanted->build_id)
				: has_checksum(candidate, wanted->checksum);
}

/* Takes over `fd`, which may be an error. */
static struct object *open_object(int fd)
{
	struct object *object = fd < 0 ? NULL : object_open(fd);

	if (fd >= 0)
		close(fd);
	return object;
}

static struct object *take_if_wanted(int fd, const struct wanted *wanted)
{
	struct object *candidate = open_object(fd);

	if (candidate && !matches(candidate, wanted))
		g_clear_pointer(&candidate, object_free);
	return candidate;
}

static struct object *try_path(int root_fd, const char *path, const struct wanted *wanted)
{
	return take_if_wanted(open_if_regular(locate_beneath(root_fd, path, 0)), wanted);
}

static void index_file(struct debug_files *files, const char *path)
{
	struct object *object = open_object(open_if_regular(open(path, O_PATH | O_CLOEXEC)));

	/* Of several files with one id, such as a program and its debug file, DWARF wins. */
	if (object && object->build_id &&
	    (object_has_section(object, ".debug_info") ||
	     (object_has_section(object, ".symtab") &&
	      !g_hash_table_contains(files->paths, object->build_id))))
		g_hash_table_insert(files->paths, g_strdup(object->build_id),
				    g_canonicalize_filename(path, NULL));
	object_free(object);
}

static int index_folder(struct debug_files *files, char *folder)
{
	if (access(folder, R_OK)) {
		int code = errno;

		return log_error(code,
				 "--symbols: cannot read %s (%s); give a folder of debug files",
				 folder, strerror(code));
	}

	FTS *tree = fts_open((char *[]){ folder, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
			     NULL);

	for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			index_file(files, entry->fts_path);
	}
	return tree ? fts_close(tree) : 0;
}

int debug_files_new(const struct debug_options *options, struct debug_files **out)
{
	struct debug_files *files = g_new0(struct debug_files, 1);
	int err = 0;

	files->paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	for (unsigned i = 0; !err && i < options->folders->len; i++)
		err = index_folder(files, options->folders->pdata[i]);
	if (!err && options->debuginfod_urls)
		err = debuginfod_new(options->debuginfod_urls, &files->debuginfod);
	if (err)
		debug_files_free(files);
	else
		*out = files;
	return err;
}

static void drop_arrival(struct debug_files *files)
{
	if (files->arrival.build_id && files->arrival.fd >= 0)
		close(files->arrival.fd);
	g_clear_pointer(&files->arrival.build_id, g_free);
}

int debug_files_fd(const struct debug_files *files)
{
	return files->debuginfod ? debuginfod_fd(files->debuginfod) : -1;
}

const char *debug_files_next_arrival(struct debug_files *files)
{
	struct download download;

	drop_arrival(files);
	if (files->debuginfod && debuginfod_next(files->debuginfod, &download))
		files->arrival = download;
	return files->arrival.build_id;
}

void debug_files_free(struct debug_files *files)
{
	if (!files)
		return;
	drop_arrival(files);
	g_hash_table_unref(files->paths);
	debuginfod_free(files->debuginfod);
	g_free(files);
}

static struct object *find_by_build_id(struct debug_files *files, int root_fd,
				       const struct wanted *wanted)
{
	const char *id = wanted->build_id,
		   *given = id ? g_hash_table_lookup(files->paths, id) : NULL;

	if (!id)
		return NULL;
	if (given)
		return try_path(own_root(), given, &(struct wanted){ .build_id = id, .owner = -1 });

	g_autofree char *path = g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2);
	struct object *found = try_path(own_root(), path, wanted);

	return found || root_fd == own_root() ? found : try_path(root_fd, path, wanted);
}

static struct object *find_by_link(const struct object *object, struct object_place place,
				   struct wanted wanted)
{
	GElf_Shdr header;
	const char *name = object_section(object, ".gnu_debuglink", &header)
				   ? dwelf_elf_gnu_debuglink(object->elf, &wanted.checksum)
				   : NULL;
	g_autofree char *folder = g_path_get_dirname(place.path);
	const char *const candidates[][2] = { { folder, "" },
					      { folder, ".debug" },
					      { DEBUG_ROOT, folder } };
	struct object *found = NULL;

	for (size_t i = 0; name && !strchr(name, '/') && !found && i < G_N_ELEMENTS(candidates);
	     i++) {
		g_autofree char *path =
			g_build_filename(candidates[i][0], candidates[i][1], name, NULL);

		if (strcmp(path, place.path) != 0)
			found = try_path(place.root_fd, path, &wanted);
	}
	return found;
}

static struct object *download(struct debug_files *files, const char *build_id, char **awaited)
{
	if (!files->debuginfod || !build_id)
		return NULL;
	if (!g_strcmp0(files->arrival.build_id, build_id))
		return take_if_wanted(dup(files->arrival.fd),
				      &(struct wanted){ .build_id = build_id, .owner = -1 });
	if (!debuginfod_request(files->debuginfod, build_id))
		*awaited = g_strdup(build_id);
	return NULL;
}

struct object *debug_files_find(struct debug_files *files, const struct object *object,
				struct object_place place, char **awaited)
{
	struct wanted wanted = { .build_id = object->build_id,
				 .owner = object->when_opened.st_uid };

	struct object *found = find_by_build_id(files, place.root_fd, &wanted);

	return found ?: find_by_link(object, place, wanted) ?: download(files, object->build_id, awaited);
}

struct object *debug_files_find_shared(struct debug_files *files, const struct object *debug_file,
				       int root_fd, char **awaited)
{
	GElf_Shdr header;
	Elf_Data *data =
		elf_rawdata(object_section(debug_file, ".gnu_debugaltlink", &header), NULL);
	/* A path, a NUL, and a build id. */
	const char *link = data ? data->d_buf : NULL,
		   *end = link ? memchr(link, '\0', data->d_size) : NULL;
	g_autofree char *build_id =
		end ? build_id_text((const uint8_t *)end + 1, link + data->d_size - end - 1) : NULL;

	if (!build_id)
		return NULL;

	struct wanted wanted = { .build_id = build_id, .owner = debug_file->when_opened.st_uid };
	g_autofree char *descriptor = g_strdup_printf("/proc/self/fd/%d", debug_file->fd);
	g_autofree char *own_path = g_file_read_link(descriptor, NULL);
	g_autofree char *folder = g_path_get_dirname(own_path ?: "/");
	g_autofree char *path = g_canonicalize_filename(link, folder);

	struct object *found =
		find_by_build_id(files, root_fd, &wanted) ?: try_path(own_root(), path, &wanted);

	return found ?: try_path(root_fd, path, &wanted) ?: download(files, build_id, awaited);
}

struct object *debug_files_unpack_mini(const struct object *object)
{
	GElf_Shdr header;
	Elf_Scn *section = object_section(object, ".gnu_debugdata", &header);
	Elf_Data *packed = section ? elf_rawdata(section, NULL) : NULL;

	if (!packed)
		return NULL;

	g_autofree uint8_t *bytes = g_malloc(MAX_MINI_SIZE); /* untouched pages cost nothing */
	uint64_t memory_limit = 2 * MAX_MINI_SIZE;
	size_t taken = 0, size = 0;

	if (lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->d_buf, &taken, packed->d_size,
				      bytes, &size, MAX_MINI_SIZE) != LZMA_OK)
		return NULL;
	return object_open_bytes(bytes, size);
}
