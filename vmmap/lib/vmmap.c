#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "vmmap/lib/description.h"

#define MAX_LINE_SIZE 4096

static struct vmmap_description description __attribute__((section(VMMAP_SECTION), used));
/* This model gives it one offset in every thread. */
static __thread void *volatile current_thread __attribute__((tls_model("initial-exec")));

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct vmmap_vm described;
static void *named_natives; /* a tree of addresses */
static int map_fd = -1;
static off_t map_size;

/* /tmp is everyone's, so an old file or a planted link is never written through. */
static int create_map(void)
{
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(path);
	map_size = 0;
	map_fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return map_fd < 0 ? -errno : 0;
}

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
	pthread_mutex_unlock(&lock);
}

/* The child runs its parent's code under another pid, so it begins with a copy of the map. */
static void after_fork_in_child(void)
{
	int parent_fd = map_fd, saved_errno = errno;
	off_t size = map_size;

	release_lock();
	if (parent_fd < 0)
		return;
	if (!create_map()) {
		while (map_size < size &&
		       sendfile(map_fd, parent_fd, &map_size, size - map_size) > 0)
			;
	}
	close(parent_fd);
	errno = saved_errno;
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(take_lock, release_lock, after_fork_in_child);
}

static bool copy_name(char into[VMMAP_NAME_SIZE], const char *name)
{
	return name && *name && memccpy(into, name, '\0', VMMAP_NAME_SIZE);
}

static int publish(const struct vmmap_vm *vm)
{
	struct vmmap_description draft = {
		.thread_slot =
			(int32_t)((char *)&current_thread - (char *)__builtin_thread_pointer()),
		.tag = vm->tag,
		.exit_frame = vm->exit_frame,
		.frames = vm->frames,
	};

	for (const char *const *name = vm->tag_names; name && *name; name++) {
		if (draft.tag_count == VMMAP_MAX_TAGS ||
		    !copy_name(draft.tag_names[draft.tag_count++], *name))
			return -EINVAL;
	}
	if (!copy_name(draft.name, vm->name) || !draft.tag_count || !vm->tag.exists ||
	    !vmmap_frames_are_complete(&vm->frames))
		return -EINVAL;
	described = *vm;
	description = draft;
	__atomic_store_n(&description.version, VMMAP_VERSION, __ATOMIC_RELEASE);
	return 0;
}

int vmmap_describe(const struct vmmap_vm *vm)
{
	if (!vm || vm->size < sizeof(*vm))
		return -EINVAL;
	take_lock();

	int err = description.version ? -EALREADY : publish(vm);

	release_lock();
	return err;
}

void vmmap_set_thread(void *thread)
{
	VMMAP_STORE(current_thread, thread);
}

static int append(const char *line, size_t size)
{
	int err = map_fd < 0 ? create_map() : 0;

	if (err)
		return err;

	/* After a short write the next line overwrites the stump, which has no newline. */
	ssize_t written = pwrite(map_fd, line, size, map_size);

	if (written != (ssize_t)size)
		return written < 0 ? -errno : -ENOSPC;
	map_size += written;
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

uintptr_t vmmap_runtime_tag(const void *function, const char *name)
{
	vmmap_log_code(function, 1, name);
	return (uintptr_t)function | VMMAP_RUNTIME_BIT;
}

static int compare_addresses(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static bool is_new_native(const void *function)
{
	take_lock();

	bool is_new = described.name_native &&
		      !tfind(function, &named_natives, compare_addresses) &&
		      tsearch(function, &named_natives, compare_addresses);

	release_lock();
	return is_new;
}

/* The callback runs without the lock, as it may take the VM's own. */
uintptr_t vmmap_native_tag(const void *function)
{
	if (is_new_native(function)) {
		char name[MAX_LINE_SIZE] = { 0 };

		if (described.name_native(described.context, function, name, sizeof(name) - 1))
			vmmap_log_code(function, 1, name);
	}
	return (uintptr_t)function;
}
