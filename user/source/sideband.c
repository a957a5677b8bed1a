#include "user/source/sideband.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>
#include <linux/perf_event.h>
#include <time.h>
#include <unistd.h>

#include "user/source/refusal.h"

#define RING_PAGES 64
#define MAX_RECORD_SIZE (PATH_MAX + 128)
/* Events wait for the ticks before them. Past this size they are dropped, as the kernel would. */
#define MAX_QUEUE_SIZE (16 * 1024 * 1024)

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
	/* libbpf needs a map to put the rings in, though no program writes to them. */
	int map_fd;
	GPtrArray *rings;  /* struct perf_buffer, by CPU */
	size_t bytes_read; /* These two are about the ring that is being read. */
	uint64_t last_time;
	GPtrArray *queue; /* Of struct event, in time order. */
	unsigned taken;
	size_t queue_size;
	bool is_dropping;
	uint64_t latest;
};

static void add_to_queue(struct sideband *sideband, const struct side_record *record,
			 const char *path)
{
	bool was_dropping = sideband->is_dropping;
	struct side_record loss = { .header = { record->header.time, 0, EVENT_SIDE_BAND_LOST } };

	sideband->is_dropping = sideband->queue_size > MAX_QUEUE_SIZE;
	if (sideband->is_dropping && was_dropping)
		return;

	struct event *event =
		sideband->is_dropping ? event_new_side(&loss, "") : event_new_side(record, path);

	g_ptr_array_add(sideband->queue, event);
	sideband->queue_size += event->size;
	sideband->latest = MAX(sideband->latest, record->header.time);
}

/* Returns whether the record is of interest. A pid of zero is outside the loader's namespace. */
static bool parse(const struct perf_event_header *header, struct side_record *record,
		  const char **path)
{
	const struct task_body *task = (const void *)(header + 1);
	const struct comm_body *comm = (const void *)(header + 1);
	const struct mmap2_body *map = (const void *)(header + 1);

	switch (header->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->header.kind =
			header->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_MAIN_THREAD_EXIT;
		record->header.pid = task->pid;
		record->parent = task->parent;
		return task->pid && task->pid == task->tid;
	case PERF_RECORD_COMM:
		record->header.kind = EVENT_EXEC;
		record->header.pid = comm->pid;
		return comm->pid && (header->misc & PERF_RECORD_MISC_COMM_EXEC);
	case PERF_RECORD_MMAP2:
		record->header.kind = EVENT_MAP;
		record->header.pid = map->pid;
		record->span = (struct span){ map->start, map->start + map->size };
		record->file_offset = map->file_offset;
		record->inode = map->inode;
		*path = map->path;
		return map->pid;
	default:
		record->header.kind = EVENT_SIDE_BAND_LOST;
		return header->type == PERF_RECORD_LOST;
	}
}

static enum bpf_perf_event_ret queue_record(void *context, int cpu,
					    struct perf_event_header *header)
{
	struct sideband *sideband = context;
	struct side_record record = { 0 };
	const char *path = "";

	memcpy(&sideband->last_time, (char *)header + header->size - sizeof(uint64_t),
	       sizeof(uint64_t));
	sideband->bytes_read += header->size;
	record.header.time = sideband->last_time;
	if (parse(header, &record, &path))
		add_to_queue(sideband, &record, path);
	return LIBBPF_PERF_EVENT_CONT;
}

static void free_ring(void *ring)
{
	perf_buffer__free(ring);
}

struct sideband *sideband_new(void)
{
	struct sideband *sideband = g_new0(struct sideband, 1);
	int cpus = libbpf_num_possible_cpus();

	sideband->queue = g_ptr_array_new_with_free_func(g_free);
	sideband->map_fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "sideband", sizeof(int),
					  sizeof(int), cpus, NULL);
	sideband->rings = g_ptr_array_new_with_free_func(free_ring);
	g_ptr_array_set_size(sideband->rings, cpus);
	return sideband;
}

/*
 * The kernel reports a loss only with its next record, which is too late for the ticks in between.
 * So a ring that was nearly full is taken to have lost some.
 */
static void read_ring(struct sideband *sideband, struct perf_buffer *ring)
{
	sideband->bytes_read = 0;
	if (ring)
		perf_buffer__consume(ring);

	struct side_record loss = { .header = { sideband->last_time, 0, EVENT_SIDE_BAND_LOST } };

	if (sideband->bytes_read + MAX_RECORD_SIZE > (size_t)RING_PAGES * getpagesize())
		add_to_queue(sideband, &loss, "");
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
	g_ptr_array_unref(sideband->queue);
	g_free(sideband);
}

uint64_t sideband_read(struct sideband *sideband)
{
	g_ptr_array_remove_range(sideband->queue, 0, sideband->taken);
	sideband->taken = 0;
	for (unsigned cpu = 0; cpu < sideband->rings->len; cpu++)
		read_ring(sideband, sideband->rings->pdata[cpu]);
	events_sort(sideband->queue);
	return sideband->latest;
}

void sideband_take(struct sideband *sideband, uint64_t time, GPtrArray *events)
{
	struct event **queue = (struct event **)sideband->queue->pdata;

	while (sideband->taken < sideband->queue->len &&
	       queue[sideband->taken]->header.time <= time) {
		sideband->queue_size -= queue[sideband->taken]->size;
		g_ptr_array_add(events, g_steal_pointer(&queue[sideband->taken++]));
	}
}
