#include "user/process/process.h"

#include "user/base/clock.h"
#include "user/process/procfs.h"

/* A pc in no known code suggests a mapping that was never reported, but may also be mere junk. */
#define MIN_LISTING_INTERVAL SECOND
#define IDLE_TIME (50 * MILLISECOND)

static struct process *create(const struct process_context *context, struct identity identity,
			      uint64_t start_time, const struct address_space *inherited)
{
	struct process *process = g_new0(struct process, 1);
	struct code_map_listener listener = { sites_on_code_entry, &process->sites };

	process->context = context;
	process->identity = identity;
	address_space_init(&process->space, &process->identity, context->binaries, inherited);
	live_target_init(&process->live, &process->space);
	sites_init(&process->sites, context->profile, context->lines, &process->live,
		   &process->code_map, &process->dump);
	unwinder_init(&process->unwinder, context->rules, &process->sites);
	code_map_init(&process->code_map, &process->identity, start_time, listener);
	process->dump = (struct code_dump){ &process->identity, listener };
	process->functions = (struct functions){ context->sampler, &process->sites };
	return process;
}

static void publish_settings(struct process *process)
{
	static uint32_t last_serial;
	struct process_settings settings = {
		.program = process->program,
		.serial = ++last_serial,
		.vm_id = process->probe.id,
		.code_map_id = process->code_map.id,
		.code_map_fd = process->code_map.fd,
	};

	if (!process->context->sampler)
		return;
	unwinder_fill_settings(&process->unwinder, &settings);
	process->has_settings = true;
	if (settings.vm_id)
		settings.vm = process->probe.vm->descriptor;
	if (sampler_set_settings(process->context->sampler, process->identity.pid, &settings))
		profile_say(process->context->profile->notes,
			    "The kernel had no room for a process's settings, so it has no tags.");
}

void process_map(struct process *process, const struct mapping_report *mapping)
{
	if (!address_space_add(&process->space, mapping))
		return;
	code_dump_notice(&process->dump, mapping);
	sites_forget(&process->sites, mapping->span);
	if (unwinder_forget(&process->unwinder, mapping->span))
		publish_settings(process);
}

static void map_listed(void *process, const struct mapping_report *mapping)
{
	process_map(process, mapping);
}

static void list_mappings(struct process *process)
{
	process->listed_at = clock_now(CLOCK_MONOTONIC);
	process->may_lack_mappings = false;
	procfs_list_code(process->identity.pid, map_listed, process);
}

struct process *process_find_running(const struct process_context *context, pid_t pid)
{
	struct process *process =
		create(context, identity_of(pid, 0), procfs_start_time(pid), NULL);

	list_mappings(process);
	/* After the mappings: if it execs in between, earlier ticks must not match them. */
	process->program = procfs_program(pid);
	return process;
}

struct process *process_fork(struct process *parent, pid_t pid, uint64_t time)
{
	/* A server may compile, fork its workers and sleep, all without a tick. */
	if (parent->space.has_generated_code &&
	    (!parent->code_map.current || parent->code_map.upcoming ||
	     parent->last_tick + IDLE_TIME < time))
		process_prepare(parent);

	struct process *process = create(parent->context, identity_of(pid, parent->identity.pid),
					 time, &parent->space);

	code_map_inherit(&process->code_map, &parent->code_map);
	process->program = parent->program;
	process->may_lack_mappings = parent->may_lack_mappings;
	return process;
}

struct process *process_exec(const struct process_context *context, pid_t pid,
			     const struct process *old, uint64_t time)
{
	return create(context, old ? identity_copy(&old->identity) : identity_of(pid, 0), time,
		      NULL);
}

void process_close_interval(struct process *process)
{
	struct profile *profile = process->context->profile;

	code_map_report(&process->code_map, profile);
	code_dump_report(&process->dump, profile);
	vm_probe_report(&process->probe, process->identity.pid,
			process->code_map.id || process->dump.file, profile);
	if (process->space.is_over_limit)
		profile_say(profile->notes,
			    "Process %d has over %d mappings of code, so its frames have no names.",
			    process->identity.pid, MAX_MAPPINGS);
	sites_close_interval(&process->sites);
	functions_forget_frames(&process->functions);
}

static void refresh_dump(struct process *process)
{
	code_dump_refresh(&process->dump,
			  process->probe.vm ? process->probe.vm->adapter->jitdump_line_shift : 0);
}

void process_finish(struct process *process)
{
	if (process->last_batch) {
		code_map_refresh(&process->code_map);
		code_map_move_to_end(&process->code_map);
		refresh_dump(process);
		code_dump_move_to(&process->dump, UINT64_MAX);
	}
	process_close_interval(process);

	if (process->has_settings)
		sampler_set_settings(process->context->sampler, process->identity.pid, NULL);
	unwinder_clear(&process->unwinder);
	functions_clear(&process->functions);
	sites_clear(&process->sites);
	code_dump_clear(&process->dump);
	vm_probe_clear(&process->probe);
	code_map_clear(&process->code_map);
	live_target_clear(&process->live);
	address_space_clear(&process->space);
	identity_clear(&process->identity);
	g_free(process);
}

static void look_around(struct process *process, uint64_t now, bool for_code_map)
{
	if (process->space.has_unopened_files) {
		identity_refresh(&process->identity);
		address_space_open_files(&process->space);
		process->probe.has_new_code = true;
	}

	bool changed = vm_probe_advance(&process->probe, &process->live, now);

	if (changed) {
		sites_set_vm(&process->sites, process->probe.vm);
		unwinder_set_vm(&process->unwinder, process->probe.id ? process->probe.vm : NULL);
	}
	if (for_code_map) {
		changed |= code_map_refresh(&process->code_map);
		refresh_dump(process);
	}
	if (changed)
		publish_settings(process);
}

void process_prepare(struct process *process)
{
	look_around(process, clock_now(CLOCK_MONOTONIC), true);
	code_map_move_to_end(&process->code_map);
}

static bool needs_listing(const struct process *process, const struct sample_record *tick)
{
	return process->may_lack_mappings ||
	       (!address_space_find(&process->space, tick->user_pc) &&
		tick->header.time > process->listed_at + MIN_LISTING_INTERVAL);
}

void process_move_to(struct process *process, const struct sample_record *tick, uint64_t batch)
{
	process->program = tick->program;
	if (needs_listing(process, tick) && procfs_program(process->identity.pid) == tick->program)
		list_mappings(process);
	/* The lines of a map that it had before it was found are all in the past. */
	if (!process->last_batch && process->listed_at && !process->code_map.id)
		process_prepare(process);
	look_around(process, tick->header.time, batch != process->last_batch);
	process->last_batch = batch;
	process->last_tick = tick->header.time;
	process->probe.samples++;
	process->probe.samples_without_descriptor += process->probe.vm && !tick->vm_id;
	code_map_move_to(&process->code_map, tick);
	sites_move_to(&process->sites, tick->header.time,
		      code_dump_move_to(&process->dump, tick->header.time));
}

void process_unwind(struct process *process, struct tick *tick)
{
	process->context->profile->finished_by_loader += tick->walk_end == WALK_WANTS_RULE;
	if (unwinder_finish(&process->unwinder, tick))
		publish_settings(process);
}

void process_weigh_descriptor(struct process *process, bool sample_agrees)
{
	if (!vm_probe_weigh(&process->probe, sample_agrees))
		return;
	unwinder_set_vm(&process->unwinder, NULL);
	publish_settings(process);
}
