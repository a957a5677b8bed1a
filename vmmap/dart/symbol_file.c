#include "vmmap/dart/symbol_file.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILE_SIZE (64 * 1024 * 1024)

struct function {
	uint32_t address, size;
	uint32_t name_offset; /* from the end of the functions */
};

struct dart_symbol_file {
	size_t names_size;
	/* The file, then a NUL: */
	uint32_t count;
	struct function functions[]; /* sorted by address, and followed by the names */
};

struct dart_symbol_file *dart_symbol_file_read(int fd)
{
	const size_t file_start = offsetof(struct dart_symbol_file, count);
	struct stat status;

	if (fstat(fd, &status) || status.st_size > MAX_FILE_SIZE)
		return NULL;

	size_t size = status.st_size;
	struct dart_symbol_file *file = g_rc_box_alloc0(sizeof(*file) + size);
	bool is_whole = pread(fd, (char *)file + file_start, size, 0) == (ssize_t)size;
	size_t names_start = sizeof(file->count) + file->count * sizeof(struct function);

	if (!is_whole || names_start > size) {
		g_rc_box_release(file);
		return NULL;
	}
	file->names_size = size - names_start;
	return file;
}

static int locate(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const struct function *function = element;

	return address < function->address ? -1 : address - function->address >= function->size;
}

const char *dart_symbol_file_find(const struct dart_symbol_file *file, uint64_t address)
{
	const struct function *function =
		bsearch(&address, file->functions, file->count, sizeof(*function), locate);

	if (!function || function->name_offset >= file->names_size)
		return NULL;
	return (const char *)&file->functions[file->count] + function->name_offset;
}
