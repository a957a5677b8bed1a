/* Follows the processes in scope through fork, exec and exit. */
#pragma once

#include "user/process/process.h"

struct process_table;

struct process_table *process_table_new(struct sampler *sampler, struct profile *profile,
					bool follows_children);
/* Finishes every process that is left. */
void process_table_free(struct process_table *table);

/* Takes in a process that is running now. Returns 0 or -errno. */
int process_table_add(struct process_table *table, pid_t pid);

/* Feed these in time order. */
void process_table_apply(struct process_table *table, const struct side_event *event);
/* The tick's process as it was at the tick. NULL only for a tick with no user context. */
struct process *process_table_at(struct process_table *table, const struct sample_record *tick);
/* Returns whether the batch had a tick of a VM that is still starting. */
bool process_table_end_batch(struct process_table *table);
