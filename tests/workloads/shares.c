/*
 * Usage: shares LOAD HZ SECONDS. Loads that could mislead a sampler whose rate is HZ. After that
 * much CPU time it prints each function's name, and its time by its thread's CPU clock.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEEP __attribute__((noinline, used))
#define SECOND 1000000000L
#define MILLISECOND (SECOND / 1000)

static long end;

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

#define SPINNER(name)                                                                              \
	static long name##_time;                                                                   \
	KEEP static void name(long until)                                                          \
	{                                                                                          \
		name##_time -= now(CLOCK_THREAD_CPUTIME_ID);                                       \
		while (now(CLOCK_MONOTONIC) < until)                                               \
			;                                                                          \
		name##_time += now(CLOCK_THREAD_CPUTIME_ID);                                       \
	}

SPINNER(most)
SPINNER(some)
SPINNER(least)

/* It keeps time by the clock that the sampler uses, so it never drifts. */
static void split(long cycle)
{
	for (long start = now(CLOCK_MONOTONIC); start < end; start += cycle) {
		most(start + cycle * 7 / 10);
		some(start + cycle * 9 / 10);
		least(start + cycle);
	}
}

static void *work_briefly(void *unused)
{
	for (long start = now(CLOCK_MONOTONIC); start < end; start += 20 * MILLISECOND) {
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ start / SECOND, start % SECOND }, NULL);
		least(now(CLOCK_MONOTONIC) + MILLISECOND);
	}
	return NULL;
}

static void beside_a_spinner(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, work_briefly, NULL);
	most(end);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;

	long total = strtol(argv[3], NULL, 10) * SECOND;
	long cycle = SECOND / (strcmp(argv[1], "in_step") ? 10 : strtol(argv[2], NULL, 10));

	/* On a busy host it takes several rounds. */
	for (long left = total; left > SECOND / 10; left = total - now(CLOCK_PROCESS_CPUTIME_ID)) {
		end = now(CLOCK_MONOTONIC) + left;
		if (!strcmp(argv[1], "brief"))
			beside_a_spinner();
		else
			split(cycle);
	}
	printf("most %ld\nsome %ld\nleast %ld\n", most_time, some_time, least_time);
	return 0;
}
