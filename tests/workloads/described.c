/*
 * Usage: described CASE MILLISECONDS. The uses of libvmmap that the example VM lacks: a stack that
 * grows down with return addresses in its frames, threads, a fork, and a bad description.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "vmmap/lib/description.h"

#define THREADS 2
#define NATIVES 1000

struct thread {
	uintptr_t tag;
	uintptr_t *frame; /* at -1 its caller, at 0 the return address, at 1 the anchor */
	const char *pc;
};

extern struct vmmap_description __start_vmmap_description;

static const char outer[16] = "outer", inner[16] = "inner", natives[NATIVES];
static const char *name;
static long milliseconds;

__attribute__((noinline)) static void work(void)
{
	struct timespec now;

	do {
		for (volatile int i = 0; i < 100000; i++)
			;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	} while (now.tv_sec * 1000 + now.tv_nsec / 1000000 < milliseconds);
}

static int name_native(void *context, const void *address, char *into, size_t size)
{
	return snprintf(into, size, "%s\nnative", (const char *)context);
}

__attribute__((noinline)) static void *interpret(void *unused)
{
	uintptr_t stack[6];
	struct thread thread = { vmmap_native_tag(work), &stack[1], inner };

	memcpy(stack,
	       (uintptr_t[]){ (uintptr_t)&stack[4], (uintptr_t)(outer + sizeof(outer)), 0, 0, 0,
			      (uintptr_t)&thread },
	       sizeof(stack));
	if (!strcmp(name, "cycle"))
		stack[3] = (uintptr_t)&stack[1];
	if (!strcmp(name, "junk_tag"))
		thread.tag = 12345;
	for (int i = 0; i < NATIVES; i++)
		vmmap_native_tag(&natives[i]);
	vmmap_set_thread(&thread);
	work();
	vmmap_set_thread(NULL);
	return NULL;
}

static void describe(void)
{
	struct vmmap_vm vm = {
		sizeof(vm),
		"my;vm",
		(const char *const[]){ "Running", NULL },
		VMMAP_FIELD(struct thread, tag),
		.frames = { VMMAP_FIELD(struct thread, frame), VMMAP_FIELD(struct thread, pc),
			    VMMAP_OFFSET(-8), VMMAP_OFFSET(0), VMMAP_OFFSET(8), VMMAP_GROWS_DOWN },
		.name_native = name_native,
		.context = "größte",
	};

	if (vmmap_describe(&vm) || vmmap_log_code(outer, sizeof(outer), outer) ||
	    vmmap_log_code(inner, sizeof(inner), inner))
		abort();
}

/* Returns how much of the log went astray. */
static int log_after_reopening(void)
{
	for (int fd = 3; fd < 64; fd++)
		close(fd);

	FILE *own = tmpfile();

	printf("%d\n", getpid());
	if (vmmap_runtime_tag(work, "First") == vmmap_runtime_tag(work, "Other"))
		abort();
	return (int)lseek(fileno(own), 0, SEEK_END);
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	name = argv[1];
	milliseconds = strtol(argv[2], NULL, 10);
	if (strcmp(name, "silent") != 0)
		describe();
	__start_vmmap_description.version += !strcmp(name, "later");
	__start_vmmap_description.tag_count -= !strcmp(name, "damaged") * 2;
	if (!strcmp(name, "fork") && fork())
		return wait(NULL) < 0;
	if (!strcmp(name, "fork") && vmmap_after_fork())
		abort();
	if (!strcmp(name, "daemon"))
		return log_after_reopening();
	printf("ready\n%d\n", getpid());
	fflush(stdout);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, interpret, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
