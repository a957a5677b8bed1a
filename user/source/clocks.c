/*
 * Clocks are per CPU, not per thread. A thread's own would never fire in one that lives less than a
 * period, and would cost the target a timer update at each context switch.
 *
 * A single clock would meet a load whose cycle is its period at the same point every time. So each
 * CPU has two, which share the rate in the golden ratio: of all ratios, that one spreads ticks over
 * such a cycle most evenly.
 */
#include "user/source/clocks.h"

#include <errno.h>
#include <glib.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/base/clock.h"
#include "user/source/refusal.h"

#define GOLDEN_SHARE 0.6180339887498949
#define CLOCKS_PER_CPU 2
#define MAX_WAIT (100 * MILLISECOND)

struct clocks {
	const struct bpf_program *tick;
	uint64_t period;
	bool includes_idle;
	GPtrArray *links;
};

static void destroy_link(void *link)
{
	bpf_link__destroy(link);
}

struct clocks *clocks_new(const struct bpf_program *tick, uint64_t period, bool includes_idle)
{
	struct clocks clocks = { tick, period, includes_idle,
				 g_ptr_array_new_with_free_func(destroy_link) };

	return g_memdup2(&clocks, sizeof(clocks));
}

void clocks_free(struct clocks *clocks)
{
	if (!clocks)
		return;
	g_ptr_array_unref(clocks->links);
	g_free(clocks);
}

static int start(const struct clocks *clocks, int cpu, double share, void **link)
{
	struct perf_event_attr clock = {
		.size = sizeof(clock),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = (uint64_t)((double)clocks->period / share),
		.exclude_idle = !clocks->includes_idle,
		.disabled = true,
	};

	g_clear_pointer(link, destroy_link);

	int fd = (int)syscall(SYS_perf_event_open, &clock, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	*link = fd < 0 ? NULL : bpf_program__attach_perf_event(clocks->tick, fd);

	int err = *link ? 0 : -errno;

	if (err && fd >= 0)
		close(fd);
	return err;
}

int clocks_start(struct clocks *clocks, int cpu)
{
	int first = cpu * CLOCKS_PER_CPU;

	g_ptr_array_set_size(clocks->links, MAX((int)clocks->links->len, first + CLOCKS_PER_CPU));

	int err = start(clocks, cpu, GOLDEN_SHARE, &clocks->links->pdata[first])
			  ?: start(clocks, cpu, 1 - GOLDEN_SHARE, &clocks->links->pdata[first + 1]);

	return err && err != -ENODEV ? explain_refused_event(err) : err;
}

void clocks_wait_at_random(const struct clocks *clocks)
{
	double longest = MIN(2 * (double)clocks->period / (1 - GOLDEN_SHARE), MAX_WAIT);

	g_usleep((unsigned long)(g_random_double() * longest / 1000));
}

void clocks_stop(struct clocks *clocks)
{
	g_ptr_array_set_size(clocks->links, 0);
}
