/*
 * Usage: native LOAD MILLISECONDS. Loads with known stacks and shares, measured in the CPU time of
 * their own threads. Build with frame pointers.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))
#define PATHS 20000
#define PATH_BITS 15

static volatile long sink;

static long cpu_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void burn(long microseconds)
{
	for (long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;) {
		for (int i = 0; i < 100000; i++)
			sink += i;
	}
}

#define BURNER(name)                                                                               \
	KEEP static void name(long microseconds)                                                   \
	{                                                                                          \
		burn(microseconds);                                                                \
	}

BURNER(seventy)
BURNER(thirty)
BURNER(work)

KEEP static void split(long milliseconds)
{
	seventy(milliseconds * 700);
	thirty(milliseconds * 300);
}

KEEP static void *thread_main(void *microseconds)
{
	prctl(PR_SET_NAME, "worker");
	work((long)microseconds);
	return NULL;
}

static void run_thread(long microseconds)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, (void *)microseconds);
	pthread_join(thread, NULL);
}

KEEP static void thread(long milliseconds)
{
	run_thread(milliseconds * 1000);
}

/* Waits for its input to end, so that a capture can start first. */
KEEP static void late_thread(long milliseconds)
{
	getchar();
	run_thread(milliseconds * 1000);
}

KEEP static void brief_threads(long milliseconds)
{
	for (long i = 0; i < milliseconds / 2; i++)
		run_thread(2000);
}

/* A path's leaf tells the parity of its turns, so a stack with another path's frames shows. */
#define LEAF(name)                                                                                 \
	KEEP static void name(void)                                                                \
	{                                                                                          \
		sink = (long)__builtin_frame_address(0); /* makes the compiler give it a frame */  \
		for (int i = 0; i < 50000; i++)                                                    \
			sink += i;                                                                 \
	}

LEAF(even)
LEAF(odd)

static void left(unsigned path, int level);
static void right(unsigned path, int level);

#define TURN(name)                                                                                 \
	KEEP static void name(unsigned path, int level) /* NOLINT(misc-no-recursion) */            \
	{                                                                                          \
		if (level < PATH_BITS)                                                             \
			(path >> level & 1 ? right : left)(path, level + 1);                       \
		else                                                                               \
			(__builtin_parity(path) ? odd : even)();                                   \
		sink++;                                                                            \
	}

TURN(left)
TURN(right)

KEEP static void paths(long milliseconds)
{
	for (unsigned i = 0; i % 256 || cpu_microseconds() < milliseconds * 1000; i++)
		left(i * 7919ULL % PATHS, 0);
}

KEEP static void descend(int depth, long microseconds) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		descend(depth - 1, microseconds);
	else
		work(microseconds);
	sink++;
}

KEEP static void too_deep(long milliseconds)
{
	descend(9000, milliseconds * 1000);
}

KEEP static void read_zeros(long milliseconds)
{
	static char buffer[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	while (cpu_microseconds() < milliseconds * 1000) {
		for (int i = 0; i < 16; i++)
			sink += read(fd, buffer, sizeof(buffer));
	}
}

KEEP static void ask_time(long milliseconds)
{
	while (cpu_microseconds() < milliseconds * 1000) {
		for (int i = 0; i < 100000; i++)
			sink += time(NULL);
	}
}

static void cxx(long microseconds) __asm__("_ZN4shop6BasketIiE5totalEPKcm");
static void rust(long microseconds) __asm__("_ZN4shop6basket5total17h0123456789abcdefE");
BURNER(cxx)
BURNER(rust)

KEEP static void mangled(long milliseconds)
{
	cxx(milliseconds * 500);
	rust(milliseconds * 500);
}

KEEP static void hostile_name(long milliseconds)
{
	prctl(PR_SET_NAME, "a;<b>\033[2J\n\xff");
	work(milliseconds * 1000);
}

KEEP static void run_bpf(long milliseconds)
{
	static struct bpf_insn code[4000];
	const size_t count = sizeof(code) / sizeof(*code);
	char packet[64] = { 0 };

	code[0].code = BPF_ALU64 | BPF_MOV | BPF_K;
	for (size_t i = 1; i < count; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3 };
	code[count - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };

	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				       .prog_name = "multiply" },
			      run;

	load.insn_cnt = count;
	load.insns = (unsigned long)code;
	load.license = (unsigned long)"BSD";
	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	run.test.data_in = (unsigned long)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 1000;
	while (cpu_microseconds() < milliseconds * 1000)
		syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run));
	usleep(300000); /* a program has a name only while it is loaded */
}

/* One of many that each want a little. */
KEEP static void trickle(long milliseconds)
{
	for (long i = 0; i < milliseconds / 250; i++) {
		work(500);
		usleep(250000);
	}
}

KEEP static void idle(long milliseconds)
{
	usleep(milliseconds * 1000);
}

static const struct {
	const char *name;
	void (*run)(long milliseconds);
} loads[] = {
	{ "split", split },
	{ "thread", thread },
	{ "late_thread", late_thread },
	{ "brief_threads", brief_threads },
	{ "paths", paths },
	{ "too_deep", too_deep },
	{ "read_zeros", read_zeros },
	{ "ask_time", ask_time },
	{ "mangled", mangled },
	{ "hostile_name", hostile_name },
	{ "idle", idle },
	{ "run_bpf", run_bpf },
	{ "trickle", trickle },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 3 && i < sizeof(loads) / sizeof(*loads); i++) {
		if (strcmp(argv[1], loads[i].name) != 0)
			continue;
		puts("ready");
		fflush(stdout);
		loads[i].run(strtol(argv[2], NULL, 10));
		return 0;
	}
	return 2;
}
