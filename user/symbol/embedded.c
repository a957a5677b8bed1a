#include "user/symbol/embedded.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* To be mapped, a file must begin on a page boundary. */
uint64_t embedded_find_start(int fd, uint64_t offset, struct budget *budget)
{
	const uint64_t page = getpagesize();

	for (uint64_t at = offset;
	     at >= page && !budget_spend(budget, EXPENSE_SEARCHED_BYTES, page); at -= page) {
		if (has_elf_magic_at(fd, at))
			return at;
	}
	return 0;
}

/* Holes stay holes, so that a sparse file costs the profiler as little as it cost its maker. */
static int copy_data(int fd, off_t start, int copy, struct budget *budget, uint64_t *cost)
{
	off_t size = lseek(fd, 0, SEEK_END);

	if (size < start || ftruncate(copy, size - start))
		return -EIO;
	for (off_t at = start; (at = lseek(fd, at, SEEK_DATA)) >= 0 && at < size;) {
		size_t length = CLAMP(lseek(fd, at, SEEK_HOLE), at + 1, size) - at;
		int err = budget_spend(budget, EXPENSE_COPIED_FILES, length);

		if (err)
			return err;
		*cost += length;
		if (lseek(copy, at - start, SEEK_SET) < 0 ||
		    sendfile(copy, fd, &at, length) != (ssize_t)length)
			return -EIO;
	}
	return 0;
}

/* libelf reads a descriptor from its start, so the inner file gets one of its own. */
int embedded_open(int fd, uint64_t start, struct budget *budget, struct object **object,
		  uint64_t *cost)
{
	int copy = memfd_create("embedded-elf", MFD_CLOEXEC);

	*cost = 0;

	int err = copy < 0 ? -errno : copy_data(fd, (off_t)start, copy, budget, cost);

	*object = err ? NULL : object_open(copy);
	close(copy);
	if (*object)
		return 0;
	budget_refund(budget, EXPENSE_COPIED_FILES, *cost);
	/* A copy that came to nothing was still work. */
	budget_spend(budget, EXPENSE_SEARCHED_BYTES, *cost);
	return err ?: -ENOEXEC;
}
