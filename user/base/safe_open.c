#include "user/base/safe_open.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int locate_beneath(int root_fd, const char *path, int flags)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC | flags,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	return fd < 0 ? -errno : fd;
}

int open_if_regular(int located)
{
	struct stat file;
	int fd = -EINVAL;

	if (located < 0)
		return located;
	if (!fstat(located, &file) && S_ISREG(file.st_mode)) {
		g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", located);

		/* Without O_NONBLOCK, its owner's lease on it would hold up the call. */
		fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		fd = fd < 0 ? -errno : fd;
	}
	close(located);
	return fd;
}

int own_root(void)
{
	static int fd = -1;

	if (fd < 0)
		fd = open("/", O_PATH | O_CLOEXEC);
	return fd;
}
