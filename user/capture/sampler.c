/* Everything is held by descriptors alone, so it all goes when the profiler does. */
#include "user/capture/sampler.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tick.skel.h"
#include "user/base/log.h"
#include "user/capture/cgroups.h"
#include "user/capture/preflight.h"
#include "user/capture/refusal.h"

#define MIN_RING_SIZE (4 * 1024 * 1024)
#define MAX_RING_SIZE (64 * 1024 * 1024)
#define MAX_BACKLOG_SIZE (16 * 1024 * 1024)
#define TYPICAL_RECORD_SIZE 512
#define RING_NANOSECONDS 1000000000ULL

struct sampler {
	struct tick_bpf *bpf;
	struct ring_buffer *ring;
	struct rule_arena *arena;
	struct stackmaps *stackmaps;
	struct clocks *clocks;
	GPtrArray *records; /* of the batch at hand */
	GPtrArray *backlog;
	size_t backlog_size;
};

static int print_libbpf_message(enum libbpf_print_level level, const char *format,
				va_list arguments)
{
	return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, arguments);
}

static int run_once(const struct bpf_program *program, uint64_t argument)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument));

	return bpf_prog_test_run_opts(bpf_program__fd(program), &run);
}

static uint32_t ring_size(uint64_t period)
{
	uint64_t wanted =
		RING_NANOSECONDS / period * sysconf(_SC_NPROCESSORS_ONLN) * TYPICAL_RECORD_SIZE;
	uint32_t size = MIN_RING_SIZE;

	while (size < wanted && size < MAX_RING_SIZE)
		size *= 2;
	return size;
}

static int load(struct sampler *sampler, const struct sampler_options *options)
{
	uint32_t max_frames = MIN(kernel_setting("perf_event_max_stack", MAX_STACKMAP_FRAMES),
				  MAX_STACKMAP_FRAMES);
	struct tick_bpf *bpf = sampler->bpf = tick_bpf__open();

	if (!bpf)
		return -errno;
	bpf->rodata->unwinds_by_rules = !options->follows_frame_pointers;
	bpf->rodata->period = options->period;
	bpf->rodata->scope = options->scope;
	bpf->rodata->includes_idle = options->includes_idle;
	bpf->rodata->filters_cgroup = options->cgroup_path;
	g_strlcpy((char *)bpf->rodata->wanted_name, options->process_name ?: "", COMM_SIZE);
	bpf->rodata->stackmap_bytes = max_frames * sizeof(__u64);

	bpf_map__set_value_size(bpf->maps.stackmap0, bpf->rodata->stackmap_bytes);
	bpf_map__set_value_size(bpf->maps.stackmap1, bpf->rodata->stackmap_bytes);
	bpf_map__set_max_entries(bpf->maps.drafts, libbpf_num_possible_cpus());
	bpf_map__set_max_entries(bpf->maps.targets, MAX(options->target_count, 1));
	bpf_map__set_max_entries(bpf->maps.samples, ring_size(options->period));

	int err = tick_bpf__load(bpf) ?: run_once(bpf->progs.identify_loader, 0);

	if (err)
		return err;

	void *arena = mmap(NULL, sizeof(*sampler->arena), PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_map__fd(bpf->maps.arena), 0);

	if (arena == MAP_FAILED)
		return -errno;
	sampler->arena = arena;
	sampler->clocks =
		clocks_new(bpf->progs.vmprof_tick, options->period, options->includes_idle);
	sampler->stackmaps = stackmaps_new(
		(int[]){ bpf_map__fd(bpf->maps.stackmap0), bpf_map__fd(bpf->maps.stackmap1) },
		max_frames, &bpf->bss->active_stackmap);
	return 0;
}

static int keep_record(void *context, void *record, size_t size)
{
	struct sampler *sampler = context;

	g_ptr_array_add(sampler->backlog, g_memdup2(record, size));
	sampler->backlog_size += size;
	return 0;
}

static int narrow_to_cgroup(struct sampler *sampler, const char *path)
{
	int fd = cgroup_open(path), first = 0;

	if (fd < 0)
		return fd;

	int err = bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.wanted_cgroup), &first, &fd,
				      BPF_ANY);

	close(fd);
	return err ? log_error(-err, "cannot filter by cgroup %s: %s", path, strerror(-err)) : 0;
}

int sampler_new(const struct sampler_options *options, struct sampler **out)
{
	struct sampler *sampler = g_new(struct sampler, 1);

	*sampler = (struct sampler){
		.records = g_ptr_array_new_with_free_func(g_free),
		.backlog = g_ptr_array_new_with_free_func(g_free),
	};
	libbpf_set_print(options->verbose ? print_libbpf_message : NULL);

	int err = load(sampler, options);

	if (!err) {
		sampler->ring = ring_buffer__new(sampler_fd(sampler), keep_record, sampler, NULL);
		err = sampler->ring ? 0 : -errno;
	}
	if (err)
		explain_refused_program(err);
	else if (options->includes_idle && sampler->bpf->bss->loader_pid_level)
		err = log_error(
			EINVAL,
			"idle time belongs to no PID namespace but the host's; leave out --idle");
	else if (options->cgroup_path)
		err = narrow_to_cgroup(sampler, options->cgroup_path);
	if (err)
		sampler_free(sampler);
	else
		*out = sampler;
	return err;
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	clocks_free(sampler->clocks);
	g_ptr_array_unref(sampler->records);
	g_ptr_array_unref(sampler->backlog);
	ring_buffer__free(sampler->ring);
	stackmaps_free(sampler->stackmaps);
	if (sampler->arena)
		munmap(sampler->arena, sizeof(*sampler->arena));
	tick_bpf__destroy(sampler->bpf);
	g_free(sampler);
}

struct rule_tables sampler_rule_tables(struct sampler *sampler)
{
	struct tick_bpf *bpf = sampler->bpf;

	return (struct rule_tables){ sampler->arena->rules, sampler->arena->rows,
				     bpf_map__fd(bpf->maps.chunks) };
}

int sampler_add_target(struct sampler *sampler, pid_t pid)
{
	int err = bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.targets), &pid, &(__u8){ 1 },
				      BPF_ANY);

	return err ? log_error(-err, "cannot sample process %d: %s", pid, strerror(-err)) : 0;
}

void sampler_remove_target(struct sampler *sampler, pid_t pid)
{
	bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.targets), &pid);
}

int sampler_set_settings(struct sampler *sampler, pid_t pid,
			 const struct process_settings *settings)
{
	int map = bpf_map__fd(sampler->bpf->maps.settings);

	return settings ? bpf_map_update_elem(map, &pid, settings, BPF_ANY)
			: bpf_map_delete_elem(map, &pid);
}

struct clocks *sampler_clocks(const struct sampler *sampler)
{
	return sampler->clocks;
}

int sampler_fd(const struct sampler *sampler)
{
	return bpf_map__fd(sampler->bpf->maps.samples);
}

void sampler_signal_next_tick(struct sampler *sampler)
{
	sampler->bpf->bss->loader_is_asleep = true;
}

static int compare_times(const void *left, const void *right)
{
	const struct record_header *const *a = left, *const *b = right;

	return ((*a)->time > (*b)->time) - ((*a)->time < (*b)->time);
}

bool sampler_make_room(struct sampler *sampler)
{
	if (sampler->backlog_size < MAX_BACKLOG_SIZE)
		ring_buffer__consume(sampler->ring);
	return sampler->backlog->len;
}

GPtrArray *sampler_read(struct sampler *sampler)
{
	GPtrArray *spent = sampler->records;

	g_ptr_array_set_size(spent, 0);
	stackmaps_recycle(sampler->stackmaps);
	ring_buffer__consume(sampler->ring);
	sampler->records = sampler->backlog;
	sampler->backlog = spent;
	sampler->backlog_size = 0;
	g_ptr_array_sort(sampler->records, compare_times);
	return sampler->records;
}

struct tick sampler_tick(struct sampler *sampler, const struct sample_record *record)
{
	const __u64 *walked = (const __u64 *)(record + 1);
	const __u64 *user = walked + record->walked_frames;
	const __u64 *kernel = user + record->user_stack.inline_frames;
	const struct interpreted_frame *interpreted =
		(const void *)(kernel + record->kernel_stack.inline_frames);

	return (struct tick){
		.record = record,
		.kernel = stackmaps_resolve(sampler->stackmaps, record->stackmap,
					    record->kernel_stack, kernel, record->kernel_pc),
		.user = stackmaps_resolve(sampler->stackmaps, record->stackmap, record->user_stack,
					  user, record->user_pc),
		.walked = { walked, record->walked_frames },
		.is_unwound = sampler->bpf->rodata->unwinds_by_rules &&
			      record->walk_end != WALK_NOT_TAKEN,
		.walk_end = record->walk_end,
		.stack_top = record->stack_top,
		.interpreted = interpreted,
		.copy = (const void *)(interpreted + record->interpreted_frames),
	};
}

void sampler_report_lost(struct sampler *sampler, lost_ticks_fn *report, void *context)
{
	int map = bpf_map__fd(sampler->bpf->maps.lost);
	struct lost_key key;
	__u64 count;

	for (unsigned left = bpf_map__max_entries(sampler->bpf->maps.lost); left; left--) {
		if (bpf_map_get_next_key(map, NULL, &key) ||
		    bpf_map_lookup_and_delete_elem(map, &key, &count))
			break;
		if (count)
			report(context, &key, count);
	}
	count = __atomic_exchange_n(&sampler->bpf->bss->lost_anonymously, 0, __ATOMIC_RELAXED);
	if (count)
		report(context, NULL, count);
}

void sampler_forget_function(struct sampler *sampler, const struct function_key *key)
{
	bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.sent_functions), key);
}

const char *sampler_kernel_symbol(struct sampler *sampler, uint64_t address)
{
	char *name = sampler->bpf->bss->kernel_symbol;

	if (run_once(sampler->bpf->progs.name_kernel_pc, address) || g_str_has_prefix(name, "0x"))
		return NULL;
	return name;
}

bool sampler_cgroup_node(struct sampler *sampler, uint64_t id, struct cgroup_node *node)
{
	return !bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.cgroup_nodes), &id, node);
}
