/*
 * Generates one function, and follows a script that runs it and writes its perf map:
 *
 *   run MILLISECONDS   of CPU time
 *   append TEXT        "@" in TEXT stands for the function's address and size
 *   rewrite TEXT       truncates the map first
 *   replace TEXT       writes a new file and renames it over the map
 *   churn LINES        appends that many, over 1,000 addresses
 *   fork -             goes on in a child
 *   wait -             prints "ready" and waits for a line of input
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const unsigned char count_down[] = {
	0x55, 0x48, 0x89, 0xe5, /* push rbp; mov rbp, rsp */
	0x48, 0xff, 0xcf,	/* dec rdi */
	0x75, 0xfb,		/* jnz back to it */
	0x5d, 0xc3,		/* pop rbp; ret */
};

static void (*generated)(long);

static double cpu_milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

__attribute__((noinline)) static void run(double milliseconds)
{
	for (double end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
		generated(500000);
}

static void write_text(const char *path, const char *mode, const char *text)
{
	FILE *file = fopen(path, mode);

	for (; *text; text++) {
		if (*text == '@')
			fprintf(file, "%lx %zx", (unsigned long)generated, sizeof(count_down));
		else
			fputc(*text, file);
	}
	fclose(file);
}

static void churn(const char *path, long lines)
{
	FILE *file = fopen(path, "a");

	for (long i = 0; i < lines; i++) {
		fprintf(file, "%lx 40 function_%ld\n", (unsigned long)generated + i % 1000 * 0x40,
			i);
		if (i % 1000 == 0)
			run(1);
	}
	fclose(file);
}

int main(int argc, char **argv)
{
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char map[64], replacement[64];

	generated = (void (*)(long))memcpy(page, count_down, sizeof(count_down));
	snprintf(map, sizeof(map), "/tmp/perf-%d.map", getpid());
	snprintf(replacement, sizeof(replacement), "/tmp/perf-%d.new", getpid());

	for (int i = 1; i + 1 < argc; i += 2) {
		const char *verb = argv[i], *operand = argv[i + 1];

		if (!strcmp(verb, "run")) {
			run(strtod(operand, NULL));
		} else if (!strcmp(verb, "wait")) {
			puts("ready");
			fflush(stdout);
			getchar();
		} else if (!strcmp(verb, "churn")) {
			churn(map, strtol(operand, NULL, 10));
		} else if (!strcmp(verb, "fork")) {
			if (fork())
				return wait(NULL) < 0;
		} else if (!strcmp(verb, "replace")) {
			write_text(replacement, "w", operand);
			rename(replacement, map);
		} else {
			write_text(map, strcmp(verb, "rewrite") ? "a" : "w", operand);
		}
	}
	return 0;
}
