#include "user/source/live.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "user/base/clock.h"
#include "user/source/live_process.h"
#include "user/source/sideband.h"

struct live {
	struct machine machine;
	struct sampler *sampler;
	struct sideband *sideband;
	int epoll_fd; /* It watches all the rings. */
	GPtrArray *announced;
	bool clocks_run;
};

static void watch(struct live *live, int fd)
{
	epoll_ctl(live->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN | EPOLLET });
}

static int follow_cpu(struct live *live, int cpu)
{
	int fd = sideband_start_cpu(live->sideband, cpu);

	if (fd >= 0)
		watch(live, fd);
	return MIN(fd, 0);
}

static int sample_cpu(struct live *live, int cpu)
{
	return clocks_start(sampler_clocks(live->sampler), cpu);
}

/* A CPU that is offline is no failure. */
static int on_each_cpu(struct live *live, int (*start)(struct live *live, int cpu))
{
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int err = start(live, cpu);

		if (err && err != -ENODEV)
			return err;
	}
	return 0;
}

static int restart_if_changed(struct live *live, int cpu)
{
	if (sampler_take_cpu_change(live->sampler, cpu) && !follow_cpu(live, cpu))
		sample_cpu(live, cpu);
	return 0;
}

int live_follow_processes(struct live *live)
{
	sampler_watch_cpus(live->sampler);
	live->sideband = sideband_new();
	return on_each_cpu(live, follow_cpu);
}

int live_start_clocks(struct live *live)
{
	live->clocks_run = true;
	return on_each_cpu(live, sample_cpu);
}

void live_stop_clocks(struct live *live)
{
	live->clocks_run = false;
	clocks_stop(sampler_clocks(live->sampler));
}

/*
 * The rings are separate, so the side band is read on both sides of the ticks. Once their ring is
 * empty, no tick from before the first reading is still to come. And after the second reading, no
 * event from before any of these ticks is.
 */
static bool next_batch(struct machine *machine, GPtrArray *events)
{
	struct live *live = (struct live *)machine;
	struct epoll_event signals[16];

	/* An edge is signalled again only once the last one has been taken. */
	while (epoll_wait(live->epoll_fd, signals, G_N_ELEMENTS(signals), 0) ==
	       G_N_ELEMENTS(signals))
		;
	if (live->clocks_run)
		on_each_cpu(live, restart_if_changed);

	uint64_t settled = sideband_read(live->sideband);
	g_autoptr(GPtrArray) ticks = g_ptr_array_new();
	bool is_caught_up = sampler_read(live->sampler, ticks);

	sideband_read(live->sideband);
	sampler_take_losses(live->sampler, events);
	for (unsigned i = 0; i < ticks->len; i++) {
		struct event *tick = ticks->pdata[i];

		sideband_take(live->sideband, tick->header.time, events);
		g_ptr_array_add(events, tick);
	}
	if (is_caught_up)
		sideband_take(live->sideband, settled, events);

	g_ptr_array_extend_and_steal(events, live->announced);
	live->announced = g_ptr_array_new_with_free_func(g_free);
	return is_caught_up;
}

static bool make_room(struct machine *machine)
{
	return sampler_make_room(((struct live *)machine)->sampler);
}

static ssize_t ask(struct machine *machine, struct question question, int fd, void *answer)
{
	struct sampler *sampler = ((struct live *)machine)->sampler;

	switch (question.fact) {
	case FACT_STACK:
		return sampler_stack(sampler, question.file, question.address, answer);
	case FACT_KERNEL_SYMBOL:
		return sampler_kernel_symbol(sampler, question.address, answer, question.size);
	case FACT_CGROUP:
		return sampler_cgroup_node(sampler, question.address, answer)
			       ?: (ssize_t)sizeof(struct cgroup_node);
	default:
		return live_process_answer(question, fd, answer);
	}
}

static int open_file(struct machine *machine, const struct opening *opening)
{
	return live_process_open(opening);
}

static int tell(struct machine *machine, enum tick_map map, const void *key, const void *value)
{
	struct sampler *sampler = ((struct live *)machine)->sampler;

	return sampler ? sampler_update(sampler, map, key, value) : 0;
}

struct live *live_new(struct sampler *sampler)
{
	struct live *live = g_new(struct live, 1);

	*live = (struct live){
		.machine = { .next_batch = next_batch,
			     .make_room = make_room,
			     .ask = ask,
			     .open = open_file,
			     .tell = tell },
		.sampler = sampler,
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.announced = g_ptr_array_new_with_free_func(g_free),
	};
	if (sampler) {
		live->machine.sampling = sampler_sampling(sampler);
		live->machine.arena = sampler_arena(sampler);
		watch(live, sampler_fd(sampler));
	}
	return live;
}

void live_free(struct live *live)
{
	if (!live)
		return;
	sideband_free(live->sideband);
	g_ptr_array_unref(live->announced);
	close(live->epoll_fd);
	g_free(live);
}

struct machine *live_machine(struct live *live)
{
	return &live->machine;
}

int live_fd(const struct live *live)
{
	return live->epoll_fd;
}

void live_announce(struct live *live, enum event_kind kind, pid_t pid)
{
	struct side_record record = { .header = { clock_now(CLOCK_MONOTONIC), pid, kind } };

	g_ptr_array_add(live->announced, event_new_side(&record, ""));
}
