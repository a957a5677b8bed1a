#include "user/process/process_table.h"

#include "user/clock.h"

/* A process outlives its main thread if it has others, and its last ticks may still be queued. */
enum ending {
	MAIN_THREAD_EXITED = 1,
	SEEN_TO_HAVE_ENDED,
};

struct process_table {
	struct process_context context;
	bool follows_children;
	GHashTable *processes; /* by pid */
	GHashTable *endings;   /* enum ending, by pid */
	uint64_t batch;
	bool vm_is_starting;
};

static void finish(void *process)
{
	process_finish(process);
}

struct process_table *process_table_new(struct sampler *sampler, struct profile *profile,
					bool follows_children)
{
	struct process_table *table = g_new(struct process_table, 1);

	*table = (struct process_table){
		.context = { sampler, object_cache_new(), profile },
		.follows_children = follows_children,
		.processes = g_hash_table_new_full(NULL, NULL, NULL, finish),
		.endings = g_hash_table_new(NULL, NULL),
		.batch = 1,
	};
	return table;
}

void process_table_free(struct process_table *table)
{
	if (!table)
		return;
	g_hash_table_unref(table->processes);
	g_hash_table_unref(table->endings);
	object_cache_free(table->context.objects);
	g_free(table);
}

static struct process *find(const struct process_table *table, pid_t pid)
{
	return g_hash_table_lookup(table->processes, GINT_TO_POINTER(pid));
}

/* Finishes whatever had the pid before. */
static void replace(struct process_table *table, pid_t pid, struct process *process)
{
	g_hash_table_remove(table->endings, GINT_TO_POINTER(pid));
	if (process)
		g_hash_table_insert(table->processes, GINT_TO_POINTER(pid), process);
	else
		g_hash_table_remove(table->processes, GINT_TO_POINTER(pid));
}

int process_table_add(struct process_table *table, pid_t pid)
{
	struct process *process = process_find_running(&table->context, pid);
	int err = process_list_mappings(process);

	replace(table, pid, process);
	process_prepare(process, clock_now(CLOCK_MONOTONIC));
	return err;
}

/* Any process may have exec'd unseen, so each is looked up afresh at its next tick. */
static void recover_from_loss(struct process_table *table)
{
	profile_say(table->context.profile->notes,
		    "The kernel dropped records of processes and mappings. They were read again, "
		    "but frames from around that time may be unnamed or misnamed.");
	g_hash_table_remove_all(table->processes);
	g_hash_table_remove_all(table->endings);
}

void process_table_apply(struct process_table *table, const struct side_event *event)
{
	struct process *process = find(table, event->pid);
	const struct process *parent = table->follows_children ? find(table, event->parent) : NULL;

	switch (event->type) {
	case SIDE_FORK:
		replace(table, event->pid,
			parent ? process_fork(parent, event->pid, event->time) : NULL);
		break;
	case SIDE_EXEC:
		if (process)
			replace(table, event->pid, process_exec(process, event->time));
		break;
	case SIDE_MAP:
		if (process)
			process_map(process, &event->mapping);
		break;
	case SIDE_THREAD_EXIT:
		if (process && event->is_main_thread)
			g_hash_table_insert(table->endings, GINT_TO_POINTER(event->pid),
					    GINT_TO_POINTER(MAIN_THREAD_EXITED));
		break;
	case SIDE_LOST:
		recover_from_loss(table);
		break;
	}
}

struct process *process_table_at(struct process_table *table, const struct sample_record *tick)
{
	pid_t pid = (pid_t)tick->pid;

	if (!tick->user_pc)
		return NULL;
	if (!find(table, pid))
		process_table_add(table, pid);

	struct process *process = find(table, pid);

	process_move_to(process, tick, table->batch);
	table->vm_is_starting |= vm_probe_is_starting(&process->probe, tick->time);
	return process;
}

bool process_table_end_batch(struct process_table *table)
{
	bool vm_is_starting = table->vm_is_starting;
	GHashTableIter endings;
	void *pid, *ending;

	g_hash_table_iter_init(&endings, table->endings);
	while (g_hash_table_iter_next(&endings, &pid, &ending)) {
		if (GPOINTER_TO_INT(ending) == SEEN_TO_HAVE_ENDED) {
			g_hash_table_remove(table->processes, pid);
			g_hash_table_iter_remove(&endings);
		} else if (procfs_has_ended(GPOINTER_TO_INT(pid))) {
			g_hash_table_iter_replace(&endings, GINT_TO_POINTER(SEEN_TO_HAVE_ENDED));
		}
	}
	table->batch++;
	table->vm_is_starting = false;
	return vm_is_starting;
}
