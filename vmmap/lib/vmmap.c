#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vmmap/lib/description.h"

#define MAX_LINE_SIZE 4096
#define PATH_SIZE 32
/* Of struct vmmap_vm in the first release. What is added later must be optional. */
#define FIRST_VM_SIZE (offsetof(struct vmmap_vm, frames.growth) + sizeof(int32_t))

static struct vmmap_description description __attribute__((section(VMMAP_SECTION), used));
/* This model gives it one offset in every thread. */
static __thread void *volatile current_thread __attribute__((tls_model("initial-exec")));

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct vmmap_vm described;
static void *named_addresses; /* a tree */

/* After a fork this is still the parent's, until the child has need of its own. */
static struct map {
	pid_t owner;
	int fd;
	struct stat file;
	off_t size;
} map = { .fd = -1 };

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
	pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(take_lock, release_lock, release_lock);
}

static const char *map_path(pid_t pid, char path[PATH_SIZE])
{
	snprintf(path, PATH_SIZE, "/tmp/perf-%d.map", pid);
	return path;
}

static bool is_the_map(int fd)
{
	struct stat file;

	return !fstat(fd, &file) && file.st_dev == map.file.st_dev &&
	       file.st_ino == map.file.st_ino && file.st_uid == map.file.st_uid;
}

/* A daemon closes all descriptors, and the number may then be that of a file of its own. */
static bool has_map(void)
{
	char path[PATH_SIZE];

	if (!map.owner || is_the_map(map.fd))
		return map.owner;
	map.fd = open(map_path(map.owner, path), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (map.fd >= 0 && !is_the_map(map.fd)) {
		close(map.fd);
		map.fd = -1;
	}
	return map.fd >= 0;
}

/* /tmp is everyone's, so an old file or a planted link is never written through. */
static int open_own_map(void)
{
	struct map old = has_map() ? map : (struct map){ .fd = -1 }, new = { getpid() };
	char path[PATH_SIZE];

	if (old.owner == new.owner)
		return 0;
	unlink(map_path(new.owner, path));
	new.fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (new.fd < 0)
		return -errno;
	fstat(new.fd, &new.file);
	while (new.size < old.size && sendfile(new.fd, old.fd, &new.size, old.size - new.size) > 0)
		;
	if (old.fd >= 0)
		close(old.fd);
	map = new;
	return 0;
}

static bool copy_name(char into[VMMAP_NAME_SIZE], const char *name)
{
	return name && *name && memccpy(into, name, '\0', VMMAP_NAME_SIZE);
}

static int publish(const struct vmmap_vm *vm)
{
	struct vmmap_description filled = {
		.thread_slot =
			(int32_t)((char *)&current_thread - (char *)__builtin_thread_pointer()),
		.tag = vm->tag,
		.exit_frame = vm->exit_frame,
		.frames = vm->frames,
	};

	for (const char *const *name = vm->tag_names; name && *name; name++) {
		if (filled.tag_count == VMMAP_MAX_TAGS ||
		    !copy_name(filled.tag_names[filled.tag_count++], *name))
			return -EINVAL;
	}
	if (!copy_name(filled.name, vm->name) || !filled.tag_count || !vm->tag.exists ||
	    !vmmap_frames_are_complete(&vm->frames))
		return -EINVAL;
	described = *vm;
	description = filled;
	__atomic_store_n(&description.version, VMMAP_VERSION, __ATOMIC_RELEASE);
	return 0;
}

int vmmap_describe(const struct vmmap_vm *vm)
{
	if (!vm || vm->size < FIRST_VM_SIZE)
		return -EINVAL;
	take_lock();

	int err = description.version ? -EALREADY : publish(vm);

	release_lock();
	return err;
}

void vmmap_set_thread(void *thread)
{
	VMMAP_STORE(current_thread, thread);
#ifdef __aarch64__
	/* The kernel learns a first thread's thread pointer only when it leaves the CPU. */
	static __thread bool has_slept __attribute__((tls_model("initial-exec")));

	if (!has_slept)
		usleep(1);
	has_slept = true;
#endif
}

int vmmap_after_fork(void)
{
	take_lock();

	int err = open_own_map();

	release_lock();
	return err;
}

static int append(const char *line, size_t size)
{
	int err = open_own_map();

	if (err)
		return err;

	/* After a short write the next line overwrites the stump, which has no newline. */
	ssize_t written = pwrite(map.fd, line, size, map.size);

	if (written != (ssize_t)size)
		return written < 0 ? -errno : -ENOSPC;
	map.size += written;
	return 0;
}

int vmmap_log_code(const void *start, size_t size, const char *name)
{
	char line[MAX_LINE_SIZE];

	if (!size || !name || !*name)
		return -EINVAL;
	snprintf(line, sizeof(line), "%lx %zx %s", (unsigned long)start, size, name);

	size_t length = strlen(line);

	for (char *at = line; (at = strpbrk(at, "\r\n"));)
		*at = ' ';
	line[length] = '\n';
	take_lock();

	int err = append(line, length + 1);

	release_lock();
	return err;
}

static int compare_addresses(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static bool is_first_use(const void *address)
{
	take_lock();

	bool is_first = !tfind(address, &named_addresses, compare_addresses) &&
			tsearch(address, &named_addresses, compare_addresses);

	release_lock();
	return is_first;
}

/* An address has one name, so another entry of the same function gets a byte of its own. */
uintptr_t vmmap_runtime_tag(const void *function, const char *name)
{
	const void *address = function && is_first_use(function) ? function : malloc(1);

	vmmap_log_code(address, 1, name);
	return (uintptr_t)address | VMMAP_RUNTIME_BIT;
}

/* The callback runs without the lock, as it may take the VM's own. */
uintptr_t vmmap_native_tag(const void *function)
{
	if (described.name_native && is_first_use(function)) {
		char name[MAX_LINE_SIZE] = { 0 };

		if (described.name_native(described.context, function, name, sizeof(name) - 1))
			vmmap_log_code(function, 1, name);
	}
	return (uintptr_t)function;
}
