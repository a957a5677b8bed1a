#include "user/process/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/clock.h"
#include "user/base/safe_open.h"
#include "user/process/procfs.h"

struct identity identity_of(pid_t pid, pid_t parent)
{
	return (struct identity){ .pid = pid, .parent = parent, .root_fd = -1, .tmp_fd = -1 };
}

struct identity identity_copy(const struct identity *identity)
{
	struct identity copy = *identity;

	if (identity->root_fd >= 0) {
		copy.root_fd = fcntl(identity->root_fd, F_DUPFD_CLOEXEC, 0);
		copy.tmp_fd = fcntl(identity->tmp_fd, F_DUPFD_CLOEXEC, 0);
	}
	return copy;
}

void identity_clear(struct identity *identity)
{
	if (identity->root_fd >= 0)
		close(identity->root_fd);
	if (identity->tmp_fd >= 0)
		close(identity->tmp_fd);
	identity->root_fd = identity->tmp_fd = -1;
}

static bool is_own_root(int fd)
{
	const unsigned wanted = STATX_INO | STATX_MNT_ID;
	struct statx its, own;

	return !statx(fd, "", AT_EMPTY_PATH, wanted, &its) &&
	       !statx(own_root(), "", AT_EMPTY_PATH, wanted, &own) &&
	       its.stx_mnt_id == own.stx_mnt_id && its.stx_ino == own.stx_ino;
}

static bool learn_from(struct identity *identity, pid_t pid)
{
	int root_fd = procfs_open(pid, "root", O_PATH);
	struct process_status status;

	if (root_fd < 0)
		return false;
	identity_clear(identity);
	if (is_own_root(root_fd)) {
		close(root_fd);
	} else {
		identity->root_fd = root_fd;
		identity->tmp_fd = locate_beneath(root_fd, "/tmp", O_DIRECTORY);
	}
	if (!procfs_status(pid, &status))
		return true;
	identity->user = status.user;
	if (pid == identity->pid)
		identity->inner_pid = status.inner_pid;
	else if (status.inner_pid == pid)
		identity->inner_pid = identity->pid;
	return true;
}

void identity_refresh(struct identity *identity)
{
	if (!learn_from(identity, identity->pid) && identity->parent)
		learn_from(identity, identity->parent);
	identity->parent = 0;
}

int identity_root(const struct identity *identity)
{
	return identity->root_fd >= 0 ? identity->root_fd : own_root();
}

int identity_open_temporary(const struct identity *identity, const char *name)
{
	g_autofree char *path = g_strconcat("/tmp/", name, NULL);
	int located = locate_beneath(identity_root(identity), path, O_NOFOLLOW);

	if (located == -ENOENT && identity->tmp_fd >= 0)
		located = locate_beneath(identity->tmp_fd, name, O_NOFOLLOW);
	return open_if_regular(located);
}

/* Takes over `located`. */
static int open_if_same(int located, uint64_t inode, uint64_t unchanged_since)
{
	struct stat file;

	if (located >= 0 &&
	    (fstat(located, &file) || file.st_ino != inode ||
	     clock_to_monotonic(CLOCK_REALTIME, nanoseconds(file.st_ctim)) > unchanged_since)) {
		close(located);
		return -ESTALE;
	}
	return open_if_regular(located);
}

int identity_open_mapped_file(const struct identity *identity, const struct mapping_report *mapping)
{
	g_autofree char *link = g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64,
						mapping->span.start, mapping->span.end);
	/* The link reaches a deleted file too, but goes with the mapping. */
	int fd = open_if_same(procfs_open(identity->pid, link, O_PATH), mapping->inode, UINT64_MAX);

	/* By now the path may lead to another file, even one with the same inode number. */
	if (fd < 0)
		fd = open_if_same(
			locate_beneath(identity_root(identity), mapping->path, O_NOFOLLOW),
			mapping->inode, mapping->time);
	return fd;
}
