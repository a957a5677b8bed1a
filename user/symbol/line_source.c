#include "user/symbol/line_source.h"

struct file_version file_version_of(const struct object *object)
{
	if (!object)
		return (struct file_version){ 0 };

	const struct stat *file = &object->when_opened;

	return (struct file_version){ file->st_dev,  file->st_ino,  object->head_checksum,
				      file->st_size, file->st_mtim, file->st_ctim };
}

struct object *file_version_open(const struct file_version *version, int fd)
{
	struct object *object = object_open(fd);

	if (object) {
		object->head_checksum = version->head_checksum;
		object->when_opened.st_size = version->size;
		object->when_opened.st_mtim = version->modified;
		object->when_opened.st_ctim = version->changed;
	}
	return object;
}

unsigned line_source_hash(const void *source)
{
	const struct file_version *own = &((const struct line_source *)source)->own;

	return own->inode ^ own->head_checksum;
}

gboolean line_source_equal(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct line_source));
}
