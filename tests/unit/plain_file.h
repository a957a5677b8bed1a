/* A growing file that is read straight from a descriptor. */
#pragma once

#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vmmap/base/budget.h"
#include "vmmap/base/growing_file.h"

static inline ssize_t read_plain(struct growing_file *file, void *into, size_t size,
				 uint64_t offset)
{
	return pread(file->fd, into, size, (off_t)offset);
}

static inline int plain_status(struct growing_file *file, struct file_status *status)
{
	struct stat found;

	fstat(file->fd, &found);
	*status =
		(struct file_status){ .size = found.st_size, .written_at = found.st_mtim.tv_nsec };
	return 0;
}

static inline void close_plain(struct growing_file *file)
{
	close(file->fd);
	g_free(file);
}

/* It takes over `fd`. */
static inline struct growing_file *plain_file(int fd)
{
	return g_memdup2(&(struct growing_file){ read_plain, plain_status, close_plain, fd },
			 sizeof(struct growing_file));
}

/* The budget of a process that has spent nothing. It lasts until the next call. */
static inline struct budget *fresh_budget(void)
{
	static struct budget *last;
	struct budget *all = budget_new(NULL);

	budget_release(last);
	last = budget_new(all);
	budget_release(all);
	return last;
}
