/*
 * The file is made with O_TMPFILE. It needs a hidden name for the instant between link and rename,
 * as link replaces nothing, and from the start where O_TMPFILE is missing. Its writer holds a lock
 * on it, which the kernel drops when the writer dies. That tells a stale file from one in use.
 */
#include "user/output/pending_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/safe_open.h"

#define HIDDEN_PREFIX ".vmprof-"
#define HIDDEN_DIGITS 16
#define OWN_DESCRIPTORS "/proc/self/fd"
#define MAX_ATTEMPTS 8

struct pending_file {
	int folder_fd, fd;
	char hidden_name[sizeof(HIDDEN_PREFIX) + HIDDEN_DIGITS];
	bool has_hidden_name;
};

static void choose_hidden_name(struct pending_file *file)
{
	snprintf(file->hidden_name, sizeof(file->hidden_name), HIDDEN_PREFIX "%08x%08x",
		 g_random_int(), g_random_int());
}

/* Another profiler can take a named file for stale before it is locked, hence the attempts. */
static int create_named(struct pending_file *file)
{
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		struct stat status;

		choose_hidden_name(file);

		int fd = openat(file->folder_fd, file->hidden_name,
				O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

		if (fd < 0)
			return -errno;
		if ((!flock(fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK) &&
		    (fstat(fd, &status) || status.st_nlink)) {
			file->has_hidden_name = true;
			return fd;
		}
		unlinkat(file->folder_fd, file->hidden_name, 0);
		close(fd);
	}
	return -EBUSY;
}

int pending_file_new(int folder_fd, struct pending_file **out)
{
	struct pending_file file = { .folder_fd = folder_fd, .fd = -1 };

	/* Without /proc, an unprivileged process could not link the file. */
	if (!access(OWN_DESCRIPTORS, F_OK))
		file.fd = openat(folder_fd, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
	if (file.fd >= 0)
		flock(file.fd, LOCK_EX | LOCK_NB);
	else
		file.fd = create_named(&file);
	if (file.fd < 0)
		return file.fd;
	*out = g_memdup2(&file, sizeof(file));
	return 0;
}

void pending_file_free(struct pending_file *file)
{
	if (!file)
		return;
	if (file->has_hidden_name)
		unlinkat(file->folder_fd, file->hidden_name, 0);
	close(file->fd);
	g_free(file);
}

int pending_file_fd(const struct pending_file *file)
{
	return file->fd;
}

int pending_file_publish(struct pending_file *file, const char *name)
{
	g_autofree char *path = g_strdup_printf(OWN_DESCRIPTORS "/%d", file->fd);

	if (!file->has_hidden_name) {
		if (!linkat(AT_FDCWD, path, file->folder_fd, name, AT_SYMLINK_FOLLOW))
			return 0;
		choose_hidden_name(file);
		if (linkat(AT_FDCWD, path, file->folder_fd, file->hidden_name, AT_SYMLINK_FOLLOW))
			return -errno;
		file->has_hidden_name = true;
	}
	if (renameat(file->folder_fd, file->hidden_name, file->folder_fd, name))
		return -errno;
	file->has_hidden_name = false;
	return 0;
}

static int is_hidden_name(const struct dirent *entry)
{
	const char *digits = entry->d_name + strlen(HIDDEN_PREFIX);

	return g_str_has_prefix(entry->d_name, HIDDEN_PREFIX) &&
	       strspn(digits, "0123456789abcdef") == HIDDEN_DIGITS && !digits[HIDDEN_DIGITS];
}

void pending_file_remove_stale(int folder_fd)
{
	struct dirent **entries;
	int count = scandirat(folder_fd, ".", &entries, is_hidden_name, NULL);

	for (int i = 0; i < count; i++) {
		int fd = open_if_regular(
			openat(folder_fd, entries[i]->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC));

		if (fd >= 0 && !flock(fd, LOCK_SH | LOCK_NB))
			unlinkat(folder_fd, entries[i]->d_name, 0);
		if (fd >= 0)
			close(fd);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
}
