/*
 * Opens files whose names others chose. Opening a FIFO can block and opening a device can act, so
 * a file is first only located, with O_PATH, and is opened once it is known to be regular.
 * All of these return a descriptor or -errno.
 */
#pragma once

/* Treats `root_fd` as "/", for symbolic links too. `flags` may be O_NOFOLLOW or O_DIRECTORY. */
int locate_beneath(int root_fd, const char *path, int flags);
/* Takes over `located`, or passes on its error. -EINVAL if the file is not regular. */
int open_if_regular(int located);
/* The profiler's own "/". Not to be closed. */
int own_root(void);
