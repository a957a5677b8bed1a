/* Names a file of DWARF in a way that holds in another process, and after the file is closed. */
#pragma once

#include "user/base/message.h"
#include "user/profile/profile.h"
#include "user/symbol/object.h"

/* A file as it was when the loader opened it. All zero stands for no file. */
struct file_version {
	uint64_t device, inode, head_checksum;
	int64_t size;
	struct timespec modified, changed;
};

/* It has no padding, so it can be compared and hashed as bytes. */
struct line_source {
	struct file_version own, shared; /* The second is the file that dwz made. */
	uint64_t skips_costly_units;
};

/* The frames that want their lines from one source. */
struct line_request {
	struct line_source source;
	unsigned fd_count;
	int fds[MAX_MESSAGE_FDS]; /* of the source's own file, and then the shared one */
	GArray *frames;		  /* frame_id */
};

/* `object` may be NULL. */
struct file_version file_version_of(const struct object *object);
/* The result counts as unchanged only while the file is still that version. NULL on failure. */
struct object *file_version_open(const struct file_version *version, int fd);

/* For a GHashTable of sources. */
unsigned line_source_hash(const void *source);
gboolean line_source_equal(const void *a, const void *b);
