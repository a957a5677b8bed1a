/* A file that its process may still be writing, such as a perf map. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct file_status {
	uint64_t size, inode;
	uint64_t written_at; /* It is only compared with earlier values. */
	uint64_t changed_at; /* On the samples' clock. */
	uint32_t owner, links;
};

struct growing_file {
	/* These return a size or zero, as pread() and fstat() do, or a negative errno. */
	ssize_t (*read)(struct growing_file *file, void *into, size_t size, uint64_t offset);
	int (*status)(struct growing_file *file, struct file_status *status);
	void (*close)(struct growing_file *file);
	int fd;
};
