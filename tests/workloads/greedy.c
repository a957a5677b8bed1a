/*
 * Maps more code than a profiler can afford to study, prints "ready", and then runs for ever.
 *
 *   greedy libraries FOLDER COUNT   loads 0.so, 1.so and so on, and calls each in turn
 *   greedy embedded FILE COUNT      likewise for libraries that lie in the file, 64 KiB apart
 *   greedy anonymous - COUNT        maps that many GiB of empty code
 *
 * With -DLIBRARY it is that library, whose entry point must be count_down. With -DLIKE_DART it
 * exports the function by which a Dart VM is known.
 */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MAX_COUNT 20000
#define EMBEDDED_SIZE (64 * 1024L)
#define GIB (1L << 30)

typedef void work_fn(long count);

__attribute__((noinline)) void count_down(long count)
{
	for (volatile long left = count; left; left--)
		;
}

#ifdef LIKE_DART
void *Dart_CurrentIsolate(void)
{
	return NULL;
}
#endif

#ifndef LIBRARY
static work_fn *load_library(const char *folder, long index)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/%ld.so", folder, index);
	return dlsym(dlopen(path, RTLD_NOW), "count_down");
}

static work_fn *map_embedded(const char *path, long index)
{
	char *image = mmap(NULL, EMBEDDED_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE,
			   open(path, O_RDONLY), (index + 1) * EMBEDDED_SIZE);

	return (work_fn *)(image + ((Elf64_Ehdr *)image)->e_entry);
}

/* The last page is left out, or the kernel would join the mappings into one. */
static work_fn *map_anonymous(const char *unused, long index)
{
	char *code = mmap(NULL, GIB, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(code + GIB - 4096, 4096, PROT_NONE);
	return count_down;
}

int main(int argc, char **argv)
{
	static work_fn *functions[MAX_COUNT];
	long count = argc == 4 ? strtol(argv[3], NULL, 10) : 0;

	if (count < 1 || count > MAX_COUNT)
		return 2;
	for (long i = 0; i < count; i++) {
		functions[i] = (!strcmp(argv[1], "libraries")  ? load_library
				: !strcmp(argv[1], "embedded") ? map_embedded
							       : map_anonymous)(argv[2], i);
	}
	puts("ready");
	fflush(stdout);
	for (long i = 0;; i++)
		functions[i % count](100000);
}
#endif
