#include "user/source/live_process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/clock.h"
#include "user/base/safe_open.h"
#include "user/source/procfs.h"

static uint64_t cpu_time(pid_t pid)
{
	struct timespec time;
	clockid_t clock;

	return clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time) ? 0
									       : nanoseconds(time);
}

static uint64_t number(struct question question)
{
	switch (question.fact) {
	case FACT_START_TIME:
		return procfs_start_time(question.pid);
	case FACT_CPU_TIME:
		return cpu_time(question.pid);
	case FACT_PROGRAM:
		return procfs_program(question.pid);
	case FACT_HAS_ENDED:
		return procfs_has_ended(question.pid);
	default:
		return clock_now(CLOCK_MONOTONIC);
	}
}

static int file_status(int fd, struct file_status *status)
{
	struct stat file;

	if (fstat(fd, &file))
		return -errno;
	*status = (struct file_status){
		.size = file.st_size,
		.inode = file.st_ino,
		.written_at = nanoseconds(file.st_mtim),
		.changed_at = clock_to_monotonic(CLOCK_REALTIME, nanoseconds(file.st_ctim)),
		.owner = file.st_uid,
		.links = file.st_nlink,
	};
	return 0;
}

ssize_t live_process_answer(struct question question, int fd, void *answer)
{
	ssize_t size = (ssize_t)question.size;

	switch (question.fact) {
	case FACT_STATUS:
		return procfs_status(question.pid, answer) ?: size;
	case FACT_FILE_STATUS:
		return file_status(fd, answer) ?: size;
	case FACT_FILE_BYTES:
		size = pread(fd, answer, size, (off_t)question.address);
		return size < 0 ? -errno : size;
	default:
		*(uint64_t *)answer = number(question);
		return size;
	}
}

static int open_other_root(pid_t pid)
{
	const unsigned wanted = STATX_INO | STATX_MNT_ID;
	int fd = procfs_open(pid, "root", O_PATH);
	struct statx its, own;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, wanted, &its) ||
	    statx(own_root(), "", AT_EMPTY_PATH, wanted, &own) ||
	    its.stx_mnt_id != own.stx_mnt_id || its.stx_ino != own.stx_ino)
		return fd;
	close(fd);
	return -EALREADY;
}

/* Takes over `located`. */
static int open_if_same(int located, uint64_t inode, uint64_t unchanged_since)
{
	struct file_status file = { 0 };

	if (located >= 0 && (file_status(located, &file) || file.inode != inode ||
			     file.changed_at > unchanged_since)) {
		close(located);
		return -ESTALE;
	}
	return open_if_regular(located);
}

static int open_mapped_file(const struct opening *opening)
{
	const struct mapping_report *mapping = opening->mapping;
	g_autofree char *link = g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64,
						mapping->span.start, mapping->span.end);
	/* The link reaches a deleted file too, but it exists only as long as the mapping does. */
	int fd = open_if_same(procfs_open(opening->pid, link, O_PATH), mapping->inode, UINT64_MAX);

	/* By now the path may lead to another file, even one with the same inode number. */
	if (fd < 0)
		fd = open_if_same(locate_beneath(opening->root_fd, opening->path, O_NOFOLLOW),
				  mapping->inode, mapping->time);
	return fd;
}

int live_process_open(const struct opening *opening)
{
	switch (opening->place) {
	case OPEN_IN_PROC:
		return procfs_open(opening->pid, opening->path, O_RDONLY);
	case OPEN_OTHER_ROOT:
		return open_other_root(opening->pid);
	case OPEN_FOLDER:
		return locate_beneath(opening->root_fd, opening->path, O_DIRECTORY);
	case OPEN_REGULAR_FILE:
		return open_if_regular(locate_beneath(opening->root_fd, opening->path, O_NOFOLLOW));
	default:
		return open_mapped_file(opening);
	}
}
