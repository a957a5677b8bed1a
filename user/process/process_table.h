/* Follows the processes in scope through fork, exec and exit. */
#pragma once

#include "user/process/process.h"

struct process_table;

/* What the table would like to be called again for, even if no tick comes. */
struct table_wishes {
	bool vm_is_starting;
	bool has_things_to_release;
};

/* It adds the rules to the context. */
struct process_table *process_table_new(struct process_context context, enum scope scope);
/* The processes add their last names and notes to the profile. */
void process_table_free(struct process_table *table);

/* Takes in a process that is running now, and readies it for its first tick. */
void process_table_add(struct process_table *table, pid_t pid);

/* Feed these in time order. */
void process_table_apply(struct process_table *table, const struct side_event *event);
/* The program of a tick with a user context, as it was then. NULL if that cannot be learned. */
struct process *process_table_at(struct process_table *table, const struct sample_record *tick);
void process_table_add_function(struct process_table *table, const struct function_record *record);
struct table_wishes process_table_end_batch(struct process_table *table);
/* See process_close_interval(). */
void process_table_close_interval(struct process_table *table);
