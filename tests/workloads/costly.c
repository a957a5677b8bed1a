/*
 * Usage: costly LOAD MILLISECONDS. Loads that are hard on the tick program, or on the count of its
 * ticks. It prints "ready", waits for a line, works for that much CPU time, prints "done", and
 * waits for its input to end. Build with frame pointers.
 */
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))
#define DEPTH 1000
#define TURN_MILLISECONDS 50
#define MAP_VALUE_SIZE (1 << 20)

static volatile long sink;

static inline __attribute__((always_inline)) clock_t after(long milliseconds)
{
	return clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
}

static inline __attribute__((always_inline)) void count_to(int count)
{
	for (int i = 0; i < count; i++)
		sink += i;
}

KEEP static void spin(long milliseconds)
{
	for (clock_t end = after(milliseconds); clock() < end;)
		count_to(100000);
}

KEEP static void big_frame(long milliseconds)
{
	volatile char scratch[100 * 1024];

	for (clock_t end = after(milliseconds); clock() < end;) {
		for (size_t i = 0; i < sizeof(scratch); i++)
			scratch[i] = (char)i;
	}
}

KEEP static void descend(int depth) /* NOLINT(misc-no-recursion) */
{
	volatile char locals[200];

	locals[0] = 1;
	if (depth > 1)
		descend(depth - 1);
	else
		spin(TURN_MILLISECONDS);
	sink += locals[0];
}

/* Half of the time is spent on a shallow stack, and half on a deep one. */
KEEP static void take_turns(long milliseconds)
{
	for (long i = 0; i < milliseconds / TURN_MILLISECONDS / 2; i++) {
		spin(TURN_MILLISECONDS);
		descend(DEPTH);
	}
}

/* The frame pointer leads to two words of data, of which the second passes for a return address. */
KEEP static void follow_with(const unsigned long *frame)
{
	__asm__ volatile("push %%rbp; mov %0, %%rbp; mov $3000000, %%ecx;"
			 "1: dec %%ecx; jnz 1b; pop %%rbp"
			 :
			 : "r"(frame)
			 : "rcx", "memory");
}

KEEP static void false_chain(long milliseconds)
{
	for (clock_t end = after(milliseconds); clock() < end;) {
		for (unsigned long top = 0; top < 16; top++) {
			static unsigned long frame[2];

			frame[1] = top << 60 | 0x00921f9f01b866e;
			follow_with(frame);
		}
	}
}

/* While the kernel copies a value into a map, it runs no BPF program on that CPU. */
KEEP static void update_map(long milliseconds)
{
	static char value[MAP_VALUE_SIZE];
	static union bpf_attr create = { .map_type = BPF_MAP_TYPE_ARRAY,
					 .key_size = sizeof(int),
					 .value_size = sizeof(value),
					 .max_entries = 1 },
			      update;
	static int key;

	update.map_fd = syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create));
	update.key = (unsigned long)&key;
	update.value = (unsigned long)value;
	for (clock_t end = after(milliseconds); clock() < end;) {
		if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)))
			exit(1);
	}
}

KEEP static void ping_pong(long milliseconds)
{
	int ping[2], pong[2];
	char ball = 0;

	if (pipe(ping) || pipe(pong))
		exit(1);
	if (!fork()) {
		close(ping[1]);
		while (read(ping[0], &ball, 1) == 1)
			sink += write(pong[1], &ball, 1);
		_exit(0);
	}
	for (clock_t end = after(milliseconds); clock() < end;) {
		for (int i = 0; i < 100; i++) {
			sink += write(ping[1], &ball, 1);
			sink += read(pong[0], &ball, 1);
		}
	}
}

KEEP static void nap(long milliseconds)
{
	for (clock_t end = after(milliseconds); clock() < end;) {
		count_to(5000);
		usleep(1);
	}
}

static const struct {
	const char *name;
	void (*run)(long milliseconds);
} loads[] = {
	{ "spin", spin },
	{ "big_frame", big_frame },
	{ "take_turns", take_turns },
	{ "false_chain", false_chain },
	{ "update_map", update_map },
	{ "ping_pong", ping_pong },
	{ "nap", nap },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 3 && i < sizeof(loads) / sizeof(*loads); i++) {
		if (strcmp(argv[1], loads[i].name) != 0)
			continue;
		puts("ready");
		fflush(stdout);
		getchar();
		loads[i].run(strtol(argv[2], NULL, 10));
		puts("done");
		fflush(stdout);
		while (getchar() != EOF)
			;
		return 0;
	}
	return 2;
}
