/*
 * A process is learned from events if its start was seen, and otherwise from /proc when it first
 * matters. Each tick carries a fingerprint of its program, which catches the cases where either
 * account is of the wrong one: an event was lost, or /proc was read after an exec.
 */
#include "user/process/process_table.h"

#include "user/base/clock.h"
#include "user/process/procfs.h"

/* Catches the exits that were missed. */
#define SWEEP_INTERVAL (60 * SECOND)

/* A process outlives its main thread if it has others, and its last ticks may still be queued. */
enum ending {
	MAIN_THREAD_EXITED = 1,
	SEEN_TO_HAVE_ENDED,
};

struct process_table {
	struct process_context context;
	enum scope scope;
	GHashTable *processes; /* by pid */
	GHashTable *endings;   /* enum ending, by pid */
	uint64_t batch;
	int64_t next_sweep;
	bool vm_is_starting;
};

static void finish(void *process)
{
	process_finish(process);
}

struct process_table *process_table_new(struct process_context context, enum scope scope)
{
	struct process_table *table = g_new(struct process_table, 1);

	context.rules = rule_store_new(sampler_rule_tables(context.sampler));
	*table = (struct process_table){
		.context = context,
		.scope = scope,
		.processes = g_hash_table_new_full(NULL, NULL, NULL, finish),
		.endings = g_hash_table_new(NULL, NULL),
		.batch = 1,
		.next_sweep = clock_now(CLOCK_MONOTONIC) + SWEEP_INTERVAL,
	};
	return table;
}

void process_table_free(struct process_table *table)
{
	if (!table)
		return;
	g_hash_table_unref(table->processes);
	g_hash_table_unref(table->endings);
	rule_store_free(table->context.rules);
	g_free(table);
}

static struct process *find(const struct process_table *table, pid_t pid)
{
	return g_hash_table_lookup(table->processes, GINT_TO_POINTER(pid));
}

static void note_ending(struct process_table *table, pid_t pid)
{
	g_hash_table_insert(table->endings, GINT_TO_POINTER(pid),
			    GINT_TO_POINTER(MAIN_THREAD_EXITED));
}

static bool has_room_for(const struct process_table *table, pid_t pid)
{
	if (g_hash_table_size(table->processes) < MAX_PROCESSES || find(table, pid))
		return true;
	profile_say(table->context.profile->notes,
		    "More than %d processes were alive at once; the rest have no names.",
		    MAX_PROCESSES);
	return false;
}

/* Finishes whatever had the pid before. */
static struct process *replace(struct process_table *table, pid_t pid, struct process *process)
{
	g_hash_table_remove(table->endings, GINT_TO_POINTER(pid));
	if (process)
		g_hash_table_insert(table->processes, GINT_TO_POINTER(pid), process);
	else
		g_hash_table_remove(table->processes, GINT_TO_POINTER(pid));
	return process;
}

static struct process *add_running(struct process_table *table, pid_t pid)
{
	if (!has_room_for(table, pid))
		return NULL;

	struct process *process = replace(table, pid, process_find_running(&table->context, pid));

	if (!process->program && procfs_has_ended(pid))
		note_ending(table, pid);
	return process;
}

void process_table_add(struct process_table *table, pid_t pid)
{
	struct process *process = add_running(table, pid);

	if (process)
		process_prepare(process);
}

static void apply_fork(struct process_table *table, const struct side_event *event)
{
	struct process *parent = table->scope == SCOPE_LISTED ? NULL : find(table, event->parent);

	if (!parent && table->scope == SCOPE_ALL && event->parent)
		parent = add_running(table, event->parent);
	replace(table, event->pid,
		parent && has_room_for(table, event->pid)
			? process_fork(parent, event->pid, event->time)
			: NULL);
}

static void doubt_mappings(void *pid, void *process, void *unused)
{
	((struct process *)process)->may_lack_mappings = true;
}

static void recover_from_loss(struct process_table *table)
{
	profile_say(table->context.profile->notes,
		    "The kernel dropped records of processes and mappings. They were read again, "
		    "but a library that came or went just then may be unnamed or misnamed.");
	g_hash_table_foreach(table->processes, doubt_mappings, NULL);
	table->next_sweep = 0;
}

void process_table_apply(struct process_table *table, const struct side_event *event)
{
	struct process *process = find(table, event->pid);

	switch (event->type) {
	case SIDE_FORK:
		apply_fork(table, event);
		break;
	case SIDE_EXEC:
		if (process || (table->scope == SCOPE_ALL && has_room_for(table, event->pid)))
			replace(table, event->pid,
				process_exec(&table->context, event->pid, process, event->time));
		break;
	case SIDE_MAP:
		if (process)
			process_map(process, &event->mapping);
		break;
	case SIDE_THREAD_EXIT:
		if (process && event->is_main_thread)
			note_ending(table, event->pid);
		break;
	case SIDE_LOST:
		recover_from_loss(table);
		break;
	}
}

static bool ran(const struct process *process, const struct sample_record *tick)
{
	if (process->program)
		return process->program == tick->program;
	/* Events vouch for a program that they have shown from its start. */
	return !process->listed_at && !process->may_lack_mappings;
}

struct process *process_table_at(struct process_table *table, const struct sample_record *tick)
{
	pid_t pid = (pid_t)tick->header.pid;
	struct process *process = find(table, pid);

	if (!process || (!ran(process, tick) && process->listed_at < tick->header.time))
		process = add_running(table, pid);
	if (!process || !ran(process, tick) || process->space.is_over_limit)
		return NULL;
	process_move_to(process, tick, table->batch);
	table->vm_is_starting |= vm_probe_is_starting(&process->probe, tick->header.time);
	return process;
}

void process_table_add_function(struct process_table *table, const struct function_record *record)
{
	struct process *process = find(table, (pid_t)record->header.pid);

	if (process && process->probe.id == record->key.vm_id)
		functions_add(&process->functions, process->probe.vm, record);
}

static void note_if_ended(void *pid, void *process, void *table)
{
	if (!g_hash_table_contains(((struct process_table *)table)->endings, pid) &&
	    procfs_has_ended(GPOINTER_TO_INT(pid)))
		note_ending(table, GPOINTER_TO_INT(pid));
}

/* Returns whether any will be ready the next time. */
static bool finish_ended(struct process_table *table)
{
	GHashTableIter endings;
	void *pid, *ending;
	bool any = false;

	g_hash_table_iter_init(&endings, table->endings);
	while (g_hash_table_iter_next(&endings, &pid, &ending)) {
		if (GPOINTER_TO_INT(ending) == SEEN_TO_HAVE_ENDED) {
			g_hash_table_remove(table->processes, pid);
			g_hash_table_iter_remove(&endings);
		} else if (procfs_has_ended(GPOINTER_TO_INT(pid))) {
			g_hash_table_iter_replace(&endings, GINT_TO_POINTER(SEEN_TO_HAVE_ENDED));
			any = true;
		}
	}
	return any;
}

struct table_wishes process_table_end_batch(struct process_table *table)
{
	struct table_wishes wishes = { .vm_is_starting = table->vm_is_starting };
	int64_t now = clock_now(CLOCK_MONOTONIC);

	if (now >= table->next_sweep) {
		g_hash_table_foreach(table->processes, note_if_ended, table);
		table->next_sweep = now + SWEEP_INTERVAL;
	}
	wishes.has_things_to_release = finish_ended(table);
	wishes.has_things_to_release |= binary_cache_trim(table->context.binaries);
	table->batch++;
	table->vm_is_starting = false;
	return wishes;
}

static void close_interval(void *pid, void *process, void *unused)
{
	process_close_interval(process);
}

void process_table_close_interval(struct process_table *table)
{
	g_hash_table_foreach(table->processes, close_interval, NULL);
}
