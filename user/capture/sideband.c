#include "user/capture/sideband.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>
#include <linux/perf_event.h>
#include <time.h>
#include <unistd.h>

#include "user/capture/refusal.h"

#define RING_PAGES 64
#define MAX_RECORD_SIZE (PATH_MAX + 128)

/* The bodies of records, as perf_event.h describes them. Each record ends with its time. */
struct task_body {
	uint32_t pid, parent, tid;
};

struct comm_body {
	uint32_t pid;
};

struct mmap2_body {
	uint32_t pid, tid;
	uint64_t start, size, file_offset;
	uint32_t device_major, device_minor;
	uint64_t inode, inode_generation;
	uint32_t protection, flags;
	char path[];
};

struct sideband {
	int map_fd; /* libbpf wants a map to put the rings in, though no program writes to them */
	GPtrArray *rings;   /* struct perf_buffer, by CPU */
	size_t bytes_read;  /* of the ring that is being read */
	uint64_t last_time; /* likewise */
	GArray *events;
	unsigned taken;
	uint64_t latest;
};

static bool parse(const struct perf_event_header *header, struct side_event *event)
{
	const struct task_body *task = (const void *)(header + 1);
	const struct comm_body *comm = (const void *)(header + 1);
	const struct mmap2_body *map = (const void *)(header + 1);

	switch (header->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->type = header->type == PERF_RECORD_FORK ? SIDE_FORK : SIDE_THREAD_EXIT;
		event->pid = (pid_t)task->pid;
		event->parent = (pid_t)task->parent;
		event->is_main_thread = task->pid == task->tid;
		return event->pid && (event->type != SIDE_FORK || event->is_main_thread);
	case PERF_RECORD_COMM:
		event->type = SIDE_EXEC;
		event->pid = (pid_t)comm->pid;
		return event->pid && (header->misc & PERF_RECORD_MISC_COMM_EXEC);
	case PERF_RECORD_MMAP2:
		if (!map->pid)
			return false;
		event->type = SIDE_MAP;
		event->pid = (pid_t)map->pid;
		event->mapping = (struct mapping_report){
			.span = { map->start, map->start + map->size },
			.file_offset = map->file_offset,
			.inode = map->inode,
			.path = g_strdup(map->path),
			.time = event->time,
		};
		return true;
	case PERF_RECORD_LOST:
		event->type = SIDE_LOST;
		return true;
	default:
		return false;
	}
}

static enum bpf_perf_event_ret queue_record(void *context, int cpu,
					    struct perf_event_header *header)
{
	struct sideband *sideband = context;
	struct side_event event = { 0 };

	memcpy(&event.time, (char *)header + header->size - sizeof(event.time), sizeof(event.time));
	sideband->bytes_read += header->size;
	sideband->last_time = event.time;
	if (parse(header, &event)) {
		g_array_append_val(sideband->events, event);
		sideband->latest = MAX(sideband->latest, event.time);
	}
	return LIBBPF_PERF_EVENT_CONT;
}

static void clear_event(void *event)
{
	g_free((char *)((struct side_event *)event)->mapping.path);
}

static void free_ring(void *ring)
{
	perf_buffer__free(ring);
}

struct sideband *sideband_new(void)
{
	struct sideband *sideband = g_new0(struct sideband, 1);
	int cpus = libbpf_num_possible_cpus();

	sideband->events = g_array_new(FALSE, FALSE, sizeof(struct side_event));
	g_array_set_clear_func(sideband->events, clear_event);
	sideband->map_fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "sideband", sizeof(int),
					  sizeof(int), cpus, NULL);
	sideband->rings = g_ptr_array_new_with_free_func(free_ring);
	g_ptr_array_set_size(sideband->rings, cpus);
	return sideband;
}

/* The kernel owns up to a loss only with its next record, too late for the ticks in between. */
static void read_ring(struct sideband *sideband, struct perf_buffer *ring)
{
	sideband->bytes_read = 0;
	if (ring)
		perf_buffer__consume(ring);

	struct side_event loss = { .type = SIDE_LOST, .time = sideband->last_time };

	if (sideband->bytes_read + MAX_RECORD_SIZE > (size_t)RING_PAGES * getpagesize())
		g_array_append_val(sideband->events, loss);
}

int sideband_start_cpu(struct sideband *sideband, int cpu)
{
	struct perf_event_attr tracker = {
		.size = sizeof(tracker),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.task = true,
		.comm = true,
		.comm_exec = true,
		.mmap = true,
		.mmap2 = true,
		.sample_id_all = true,
		.sample_type = PERF_SAMPLE_TIME,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.watermark = true,
		.wakeup_watermark = RING_PAGES * getpagesize() / 2,
	};
	LIBBPF_OPTS(perf_buffer_raw_opts, one_cpu, .cpu_cnt = 1, .cpus = &cpu, .map_keys = &cpu);
	void **ring = &sideband->rings->pdata[cpu];

	read_ring(sideband, *ring);
	free_ring(*ring);
	*ring = perf_buffer__new_raw(sideband->map_fd, RING_PAGES, &tracker, queue_record, sideband,
				     &one_cpu);
	if (*ring)
		return perf_buffer__buffer_fd(*ring, 0);
	return errno == ENODEV ? -ENODEV : explain_refused_event(-errno);
}

void sideband_free(struct sideband *sideband)
{
	if (!sideband)
		return;
	g_ptr_array_unref(sideband->rings);
	close(sideband->map_fd);
	g_array_unref(sideband->events);
	g_free(sideband);
}

static int compare_times(const void *left, const void *right)
{
	const struct side_event *a = left, *b = right;

	return (a->time > b->time) - (a->time < b->time);
}

uint64_t sideband_read(struct sideband *sideband)
{
	g_array_remove_range(sideband->events, 0, sideband->taken);
	sideband->taken = 0;
	for (unsigned cpu = 0; cpu < sideband->rings->len; cpu++)
		read_ring(sideband, sideband->rings->pdata[cpu]);
	g_array_sort(sideband->events, compare_times);
	return sideband->latest;
}

const struct side_event *sideband_next(struct sideband *sideband, uint64_t time)
{
	const struct side_event *events = (const struct side_event *)sideband->events->data;

	if (sideband->taken == sideband->events->len || events[sideband->taken].time > time)
		return NULL;
	return &events[sideband->taken++];
}
