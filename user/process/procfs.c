#include "user/process/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/clock.h"

#define START_TIME_FIELD 19 /* of /proc/PID/stat, counted from the one after the name */

static char *read_text(pid_t pid, const char *name, size_t *size)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	char *text;

	return g_file_get_contents(path, &text, size, NULL) ? g_steal_pointer(&text) : NULL;
}

/* Once the main thread has exited, only the other threads' folders show the process's memory. */
static pid_t live_thread(pid_t pid)
{
	g_autofree char *root = g_strdup_printf("/proc/%d/root", pid);

	if (!access(root, F_OK))
		return pid;

	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);

	for (const char *name; threads && (name = g_dir_read_name(threads));) {
		pid_t thread = (pid_t)strtol(name, NULL, 10);

		if (thread != pid)
			return thread;
	}
	return pid;
}

static int open_entry(pid_t pid, const char *name, int flags)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", live_thread(pid), name);
	int fd = open(path, flags | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* The last number on a line of /proc/PID/status; `key` begins with a newline. */
static long last_number(const char *status, const char *key, long fallback)
{
	const char *line = status ? strstr(status, key) : NULL;

	if (!line)
		return fallback;

	const char *tab = memrchr(line, '\t', strchrnul(line + 1, '\n') - line);

	return tab ? strtol(tab, NULL, 10) : fallback;
}

void identity_init(struct identity *identity, pid_t pid, const struct identity *parent)
{
	*identity = (struct identity){
		.pid = pid,
		.inner_pid = pid,
		.user = parent ? parent->user : 0,
		.root_fd = parent ? fcntl(parent->root_fd, F_DUPFD_CLOEXEC, 0) : -1,
	};
	identity_refresh(identity);
}

void identity_refresh(struct identity *identity)
{
	g_autofree char *status = read_text(identity->pid, "status", NULL);
	int root_fd = open_entry(identity->pid, "root", O_PATH);

	identity->inner_pid = (pid_t)last_number(status, "\nNStgid:", identity->inner_pid);
	identity->user = last_number(status, "\nUid:", identity->user); /* the one for files */
	if (root_fd >= 0) {
		identity_clear(identity);
		identity->root_fd = root_fd;
	}
}

void identity_clear(struct identity *identity)
{
	if (identity->root_fd >= 0)
		close(identity->root_fd);
	identity->root_fd = -1;
}

/*
 * Opening a FIFO can block and opening a device can act, so a file is first only located, with
 * O_PATH, and examined. Takes over `located`. An `inode` of zero accepts any.
 */
static int open_if_regular(int located, uint64_t inode)
{
	struct stat file;
	int fd = -EINVAL;

	if (located < 0)
		return located;
	if (!fstat(located, &file) && S_ISREG(file.st_mode) && (!inode || file.st_ino == inode)) {
		g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", located);

		fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		fd = fd < 0 ? -errno : fd;
	}
	close(located);
	return fd;
}

static int locate_beneath(int root_fd, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	return fd < 0 ? -errno : fd;
}

int identity_open_file(const struct identity *identity, const char *path)
{
	return open_if_regular(locate_beneath(identity->root_fd, path), 0);
}

int identity_open_mapped_file(const struct identity *identity, const struct mapping_report *mapping)
{
	g_autofree char *link = g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64,
						mapping->span.start, mapping->span.end);
	/* The link reaches a deleted file too, but goes with the mapping. */
	int fd = open_if_regular(open_entry(identity->pid, link, O_PATH), mapping->inode);

	if (fd < 0)
		fd = open_if_regular(locate_beneath(identity->root_fd, mapping->path),
				     mapping->inode);
	return fd;
}

/* "start-end perms offset device inode   path" */
static bool parse_code_mapping(char *line, struct mapping_report *mapping)
{
	g_auto(GStrv) fields = g_strsplit(g_strchomp(line), " ", 6);
	char *dash;

	if (g_strv_length(fields) < 5 || !strchr(fields[1], 'x'))
		return false;
	mapping->span.start = strtoull(fields[0], &dash, 16);
	mapping->span.end = strtoull(dash + 1, NULL, 16);
	mapping->file_offset = strtoull(fields[2], NULL, 16);
	mapping->inode = strtoull(fields[4], NULL, 10);
	mapping->path = fields[5] ? line + strlen(line) - strlen(g_strchug(fields[5])) : "";
	return true;
}

int procfs_list_code(pid_t pid, mapping_fn *report, void *context)
{
	int fd = open_entry(pid, "maps", O_RDONLY);

	if (fd < 0)
		return fd;

	FILE *maps = fdopen(fd, "r");
	struct mapping_report mapping;
	char *line = NULL;
	size_t capacity = 0;

	while (getline(&line, &capacity, maps) > 0) {
		if (parse_code_mapping(line, &mapping))
			report(context, &mapping);
	}
	free(line);
	fclose(maps);
	return 0;
}

int procfs_open_memory(pid_t pid)
{
	return open_entry(pid, "mem", O_RDONLY);
}

pid_t procfs_process_of(pid_t thread)
{
	g_autofree char *status = read_text(thread, "status", NULL);

	return (pid_t)last_number(status, "\nTgid:", -ESRCH);
}

char **procfs_command_line(pid_t pid)
{
	size_t size = 0;
	g_autofree char *text = read_text(live_thread(pid), "cmdline", &size);
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();

	for (size_t at = 0; at < size; at += strlen(text + at) + 1)
		g_strv_builder_add(words, text + at);
	return size ? g_strv_builder_end(words) : NULL;
}

uint64_t procfs_start_time(pid_t pid)
{
	g_autofree char *text = read_text(pid, "stat", NULL);
	const char *name_end = text ? strrchr(text, ')') : NULL;

	if (!name_end)
		return 0;

	g_auto(GStrv) fields = g_strsplit(name_end + strlen(") "), " ", -1);

	if (g_strv_length(fields) <= START_TIME_FIELD)
		return 0;

	int64_t since_boot =
		strtoll(fields[START_TIME_FIELD], NULL, 10) * (SECOND / sysconf(_SC_CLK_TCK));

	return clock_to_monotonic(CLOCK_BOOTTIME, since_boot);
}

bool procfs_has_ended(pid_t pid)
{
	struct pollfd process = { .fd = pidfd_open(pid, 0), .events = POLLIN };

	if (process.fd < 0)
		return errno == ESRCH;

	bool ended = poll(&process, 1, 0) > 0;

	close(process.fd);
	return ended;
}
