/* Loads the tick program, and reads what it queues. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "user/capture/clocks.h"
#include "user/capture/stackmap.h"

struct sampler_options {
	uint64_t period; /* nanoseconds */
	enum scope scope;
	unsigned target_count;
	/* These narrow the scope, unless they are NULL. */
	const char *cgroup_path;
	const char *process_name;
	bool includes_idle;
	bool follows_frame_pointers; /* and no unwind rules */
	bool verbose;
};

/* A record with its stacks at hand. */
struct tick {
	const struct sample_record *record;
	struct addresses kernel, user, walked;
	bool is_unwound; /* by rules, so that `user` is empty */
	enum walk_end walk_end;
	const __u64 *stack_top;
	const struct interpreted_frame *interpreted;
	const struct stack_copy *copy; /* for WALK_WANTS_RULE */
};

/* Where unwind rules go; see bpf/rules.h. */
struct rule_tables {
	struct unwind_rule *rules;
	struct rule_row *rows;
	int chunks_fd;
};

typedef void lost_ticks_fn(void *context, const struct lost_key *process, uint64_t count);

struct sampler;

int sampler_new(const struct sampler_options *options, struct sampler **sampler);
void sampler_free(struct sampler *sampler);

struct rule_tables sampler_rule_tables(struct sampler *sampler);

int sampler_add_target(struct sampler *sampler, pid_t pid);
void sampler_remove_target(struct sampler *sampler, pid_t pid);
/* NULL removes the process's settings. */
int sampler_set_settings(struct sampler *sampler, pid_t pid,
			 const struct process_settings *settings);

struct clocks *sampler_clocks(const struct sampler *sampler);

/* Signals, edge-triggered, when ticks need attention. */
int sampler_fd(const struct sampler *sampler);
/* Otherwise only an urgent tick or a filling ring signals. */
void sampler_signal_next_tick(struct sampler *sampler);

/* The queued records' headers in time order. They last until the next call, unless freed. */
GPtrArray *sampler_read(struct sampler *sampler);
/* During slow work, moves records from the ring to the next batch. Returns whether it has any. */
bool sampler_make_room(struct sampler *sampler);
struct tick sampler_tick(struct sampler *sampler, const struct sample_record *record);
/* Reports what was lost since the last call. NULL stands for processes not told apart. */
void sampler_report_lost(struct sampler *sampler, lost_ticks_fn *report, void *context);

/* Has the next tick that meets the function send it again. */
void sampler_forget_function(struct sampler *sampler, const struct function_key *key);

/* "name" or "name [module]", valid until the next call; NULL if the kernel has none. */
const char *sampler_kernel_symbol(struct sampler *sampler, uint64_t address);
bool sampler_cgroup_node(struct sampler *sampler, uint64_t id, struct cgroup_node *node);
