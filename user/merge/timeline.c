#include "user/merge/timeline.h"

#include "user/base/clock.h"
#include "user/capture/cgroups.h"
#include "user/merge/stackmap_chain.h"
#include "user/merge/user_frames.h"

#define BATCH_PAUSE (100 * MILLISECOND)
#define SHORT_PAUSE (2 * MILLISECOND)
#define HOUSEKEEPING_PAUSE SECOND

struct timeline {
	struct sampler *sampler;
	struct sideband *sideband;
	struct process_table *processes;
	struct profile *profile;
	struct cgroups *cgroups;
	GHashTable *kernel_frames; /* frame_id by address */
	struct stack_builder stack;
};

struct timeline *timeline_new(struct sampler *sampler, struct sideband *sideband,
			      struct process_table *processes, struct profile *profile)
{
	struct timeline *timeline = g_new(struct timeline, 1);

	*timeline = (struct timeline){
		.sampler = sampler,
		.sideband = sideband,
		.processes = processes,
		.profile = profile,
		.cgroups = cgroups_new(sampler),
		.kernel_frames = g_hash_table_new(NULL, NULL),
	};
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	cgroups_free(timeline->cgroups);
	g_hash_table_unref(timeline->kernel_frames);
	g_free(timeline);
}

static frame_id kernel_frame(struct timeline *timeline, uint64_t address)
{
	void *known;

	if (g_hash_table_lookup_extended(timeline->kernel_frames, GSIZE_TO_POINTER(address), NULL,
					 &known))
		return GPOINTER_TO_UINT(known);

	const char *symbol = sampler_kernel_symbol(timeline->sampler, address) ?: UNKNOWN_FRAME;
	g_autofree char *name = g_strdup_printf("%.*s_[k]", (int)strcspn(symbol, " "), symbol);
	/* A module or a BPF program can be unloaded, and another take its place. */
	bool is_lasting = !strchr(symbol, '[') && !g_str_has_prefix(symbol, "bpf_");
	frame_id id = profile_frame(timeline->profile,
				    (struct frame){ .name = name, .kind = FRAME_KERNEL });

	if (is_lasting)
		g_hash_table_insert(timeline->kernel_frames, GSIZE_TO_POINTER(address),
				    GUINT_TO_POINTER(id));
	return id;
}

static void push_kernel_frames(struct timeline *timeline, const struct tick *tick)
{
	struct stack_builder *stack = &timeline->stack;

	stack_push(stack, kernel_frame(timeline, tick->record->kernel_pc));
	for (uint32_t i = 1; i < tick->kernel.count; i++)
		stack_push(stack, kernel_frame(timeline, tick->kernel.at[i] - 1));
	if (!tick->kernel.count)
		stack_truncate(stack, FLAW_STACK_UNAVAILABLE);
	if (tick->kernel.hit_limit)
		stack_truncate(stack, FLAW_TOO_DEEP);
}

static void begin_stack(struct timeline *timeline, const struct sample_record *record,
			const struct process *process)
{
	struct stack_builder *stack = &timeline->stack;
	const struct cgroup_names *cgroup = cgroups_find(timeline->cgroups, record->cgroup);

	stack_begin(stack, timeline->profile,
		    (struct sample_origin){ record->header.time, record->header.pid, 0,
					    record->process_name });
	stack_label(stack, "thread", record->thread_name);
	if (process && process->probe.vm)
		stack_label(stack, "vm", process->probe.vm->name);
	if (cgroup) {
		stack_label(stack, "cgroup", cgroup->path);
		stack_label(stack, "container", cgroup->container);
	}
}

static void count_tick(struct timeline *timeline, const struct sample_record *record)
{
	struct stack_builder *stack = &timeline->stack;
	struct tick tick = sampler_tick(timeline->sampler, record);
	struct process *process =
		record->user_pc ? process_table_at(timeline->processes, record) : NULL;

	if (record->skipped_ticks) {
		begin_stack(timeline, record, process);
		stack_push_flaw(stack, FLAW_SKIPPED);
		stack_end(stack, record->skipped_ticks);
	}
	begin_stack(timeline, record, process);
	if (record->kernel_pc)
		push_kernel_frames(timeline, &tick);
	if (process) {
		if (tick.is_unwound)
			process_unwind(process, &tick);
		else
			adopt_stackmap_chain(process, &tick);
		push_user_frames(stack, process, &tick);
	} else if (record->user_pc) {
		stack_push_named(stack, FRAME_NATIVE, UNKNOWN_FRAME);
		stack_truncate(stack, FLAW_UNKNOWN_PROGRAM);
	}
	stack_end(stack, 1);
}

static void apply_events_until(struct timeline *timeline, uint64_t time)
{
	for (const struct side_event *event; (event = sideband_next(timeline->sideband, time));)
		process_table_apply(timeline->processes, event);
}

/*
 * The rings are separate, so the side band is read on both sides of the ticks. No tick from before
 * the first reading is still to come, and no event from before any of these ticks.
 */
int64_t timeline_advance(struct timeline *timeline)
{
	uint64_t settled = sideband_read(timeline->sideband);
	GPtrArray *records = sampler_read(timeline->sampler);
	bool has_backlog = false;

	sideband_read(timeline->sideband);
	for (unsigned i = 0; i < records->len; i++) {
		g_autofree struct record_header *header = g_steal_pointer(&records->pdata[i]);
		const struct sample_record *sample = (const void *)header;

		apply_events_until(timeline, header->time);
		if (header->kind == RECORD_SAMPLE)
			count_tick(timeline, sample);
		else
			process_table_add_function(timeline->processes, (const void *)header);
		if (header->kind == RECORD_SAMPLE && sample->walk_end == WALK_WANTS_RULE)
			has_backlog = sampler_make_room(timeline->sampler);
	}
	apply_events_until(timeline, settled);

	struct table_wishes wishes = process_table_end_batch(timeline->processes);

	if (records->len)
		return wishes.vm_is_starting || has_backlog ? SHORT_PAUSE : BATCH_PAUSE;
	sampler_signal_next_tick(timeline->sampler);
	return wishes.has_things_to_release ? HOUSEKEEPING_PAUSE : 0;
}

static void count_lost(void *context, const struct lost_key *process, uint64_t count)
{
	struct timeline *timeline = context;

	stack_begin(
		&timeline->stack, timeline->profile,
		(struct sample_origin){ .pid = process ? process->pid : 0,
					.process_name = process ? process->process_name : NULL });
	stack_push_flaw(&timeline->stack, FLAW_RING_FULL);
	stack_end(&timeline->stack, count);
}

void timeline_close_interval(struct timeline *timeline)
{
	sampler_report_lost(timeline->sampler, count_lost, timeline);
	g_hash_table_remove_all(timeline->kernel_frames);
}
