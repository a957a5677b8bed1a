/*
 * Spins on the clock, 30 frames deep or as deep as its argument says. For each line of input, which
 * is a number of milliseconds, it prints the length in nanoseconds of every interruption in that
 * time.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <x86intrin.h>

#define KEEP __attribute__((noinline, used))
#define MIN_GAP_CYCLES 1500
#define MAX_GAPS 100000

static unsigned long gaps[MAX_GAPS], count;
static double cycles_per_nanosecond;

static long nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void calibrate(void)
{
	long start = nanoseconds();
	unsigned long first = __rdtsc();

	while (nanoseconds() < start + 50000000)
		;
	cycles_per_nanosecond = (double)(__rdtsc() - first) / (double)(nanoseconds() - start);
}

KEEP static void level0(unsigned long cycles)
{
	for (unsigned long last = __rdtsc(), end = last + cycles, now; last < end; last = now) {
		now = __rdtsc();
		if (now - last > MIN_GAP_CYCLES && count < MAX_GAPS)
			gaps[count++] = now - last;
	}
}

/* Each is a function of its own, with a frame of a usual size. */
#define LEVEL(name, callee)                                                                        \
	KEEP static void name(unsigned long cycles)                                                \
	{                                                                                          \
		volatile char locals[80] = { 0 };                                                  \
                                                                                                   \
		callee(cycles + locals[0]);                                                        \
	}
#define FIVE_LEVELS(name, callee)                                                                  \
	LEVEL(name##a, callee)                                                                     \
	LEVEL(name##b, name##a)                                                                    \
	LEVEL(name##c, name##b)                                                                    \
	LEVEL(name##d, name##c)                                                                    \
	LEVEL(name, name##d)

FIVE_LEVELS(level5, level0)
FIVE_LEVELS(level10, level5)
FIVE_LEVELS(level15, level10)
FIVE_LEVELS(level20, level15)
FIVE_LEVELS(level25, level20)

/* The levels make so many frames, with main and libc's three. */
#define LEAST_FRAMES 30

static inline __attribute__((always_inline)) void
answer_requests(void (*spin)(unsigned long cycles))
{
	calibrate();
	setlinebuf(stdout);
	puts("ready");
	for (char line[32]; fgets(line, sizeof(line), stdin); count = 0) {
		spin((unsigned long)(strtod(line, NULL) * 1e6 * cycles_per_nanosecond));
		for (unsigned long i = 0; i < count; i++)
			printf("%.0f ", (double)gaps[i] / cycles_per_nanosecond);
		puts("");
	}
}

/* An interpreter calls this, under frames of its own. */
void spin_with_few_frames(void)
{
	answer_requests(level0);
}

KEEP static void descend(long frames) // NOLINT(misc-no-recursion)
{
	volatile char locals[80] = { 0 };

	if (frames > 1)
		descend(frames - 1 + locals[0]);
	else
		answer_requests(level25);
}

int main(int argc, char **argv)
{
	long frames = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	if (frames > LEAST_FRAMES)
		descend(frames - LEAST_FRAMES);
	else
		answer_requests(level25);
	return 0;
}
