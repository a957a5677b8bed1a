/* Usage: lifetimes STEP... The steps do what code and threads do behind a profiler's back. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void *library;
static void (*function)(long milliseconds);

static void load(const char *path, const char *name)
{
	if (library)
		dlclose(library);
	library = dlopen(path, RTLD_NOW);
	function = (void (*)(long))dlsym(library, name);
	printf("%p\n", (void *)function);
}

static void load_from_memory(const char *path, const char *name)
{
	int copy = memfd_create("plugin", 0);
	char link[64];

	sendfile(copy, open(path, O_RDONLY), NULL, 1 << 30);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", copy);
	load(link, name);
	close(copy);
}

static void map_many_times(long count)
{
	while (count--)
		munmap(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

static void *take_steps(void *steps) // NOLINT(misc-no-recursion)
{
	for (char **step = steps; *step; step++) {
		pthread_t thread;

		if (!strcmp(*step, "load") || !strcmp(*step, "memfd")) {
			(**step == 'l' ? load : load_from_memory)(step[1], step[2]);
			step += 2;
		} else if (!strcmp(*step, "run")) {
			function(strtol(*++step, NULL, 10));
		} else if (!strcmp(*step, "rename")) {
			prctl(PR_SET_NAME, *++step);
		} else if (!strcmp(*step, "flood")) {
			map_many_times(strtol(*++step, NULL, 10));
		} else if (!strcmp(*step, "exec")) {
			execv(step[1], step + 1);
		} else if (!strcmp(*step, "end-thread")) {
			pthread_create(&thread, NULL, take_steps, step + 1);
			pthread_exit(NULL);
		} else if (!strcmp(*step, "wait")) {
			fputs("ready\n", stderr);
			getchar();
		}
	}
	return NULL;
}

int main(int argc, char **argv)
{
	take_steps(argv + 1);
	return 0;
}
