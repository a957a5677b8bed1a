#include "user/process/process.h"

static struct process *create(const struct process_context *context, pid_t pid, uint64_t start_time,
			      const struct identity *identity, const struct address_space *space)
{
	struct process *process = g_new0(struct process, 1);

	process->context = context;
	process->probe.has_new_code = true;
	identity_init(&process->identity, pid, identity);
	address_space_init(&process->space, &process->identity, context->objects, space);
	sites_init(&process->sites, context->profile, &process->space, &process->code_map);
	code_map_init(&process->code_map, &process->identity, start_time,
		      (struct code_map_listener){ sites_on_code_entry, &process->sites });
	return process;
}

struct process *process_find_running(const struct process_context *context, pid_t pid)
{
	return create(context, pid, procfs_start_time(pid), NULL, NULL);
}

struct process *process_fork(const struct process *parent, pid_t pid, uint64_t time)
{
	return create(parent->context, pid, time, &parent->identity, &parent->space);
}

struct process *process_exec(const struct process *old, uint64_t time)
{
	return create(old->context, old->identity.pid, time, &old->identity, NULL);
}

static void publish_settings(struct process *process)
{
	struct process_settings settings = {
		.vm_id = process->probe.id,
		.code_map_id = process->code_map.id,
		.code_map_fd = process->code_map.fd,
	};

	if (settings.vm_id)
		settings.vm = process->probe.vm->descriptor;
	if (sampler_set_settings(process->context->sampler, process->identity.pid, &settings))
		profile_say(
			process->context->profile->notes,
			"More than %d processes have a VM or a perf map; the rest have no tags.",
			MAX_PROCESSES);
}

void process_finish(struct process *process)
{
	struct profile *profile = process->context->profile;
	pid_t pid = process->identity.pid;

	if (process->last_batch) {
		code_map_refresh(&process->code_map);
		code_map_move_to_end(&process->code_map);
	}
	code_map_report(&process->code_map, profile);
	vm_probe_report(&process->probe, pid, process->code_map.id, profile);

	if (process->probe.vm || process->code_map.id)
		sampler_set_settings(process->context->sampler, pid, NULL);
	sites_clear(&process->sites);
	vm_probe_clear(&process->probe);
	code_map_clear(&process->code_map);
	address_space_clear(&process->space);
	identity_clear(&process->identity);
	g_free(process);
}

void process_map(struct process *process, const struct mapping_report *mapping)
{
	const struct mapping *old = address_space_find(&process->space, mapping->span.start);
	/* When anonymous code grows, the kernel reports all of it again. */
	bool stays_anonymous = !mapping->inode && old && !*old->path;

	if (address_space_add(&process->space, mapping) && !stays_anonymous)
		sites_forget(&process->sites, mapping->span);
	process->probe.has_new_code |= mapping->inode != 0;
}

static void map_listed(void *process, const struct mapping_report *mapping)
{
	process_map(process, mapping);
}

int process_list_mappings(struct process *process)
{
	return procfs_list_code(process->identity.pid, map_listed, process);
}

static void look_around(struct process *process, uint64_t now, bool for_code_map)
{
	bool changed = vm_probe_advance(&process->probe, &process->space, now);

	sites_set_vm(&process->sites, process->probe.vm);
	if (for_code_map)
		changed |= code_map_refresh(&process->code_map);
	if (changed)
		publish_settings(process);
}

void process_prepare(struct process *process, uint64_t now)
{
	look_around(process, now, true);
	code_map_move_to_end(&process->code_map);
}

void process_move_to(struct process *process, const struct sample_record *tick, uint64_t batch)
{
	look_around(process, tick->time, batch != process->last_batch);
	process->last_batch = batch;
	process->probe.samples++;
	code_map_move_to(&process->code_map, tick);
}

void process_weigh_descriptor(struct process *process, bool sample_agrees)
{
	if (vm_probe_weigh(&process->probe, sample_agrees))
		publish_settings(process);
}
