/* One program in one process: all that ends at exec or exit. */
#pragma once

#include "user/capture/sampler.h"
#include "user/process/functions.h"
#include "user/process/unwinder.h"
#include "user/process/vm_probe.h"

/* What all processes of a capture share. */
struct process_context {
	struct sampler *sampler; /* NULL if processes are only looked at */
	struct binary_cache *binaries;
	struct profile *profile;
	struct line_queue *lines;
	struct rule_store *rules;
};

struct process {
	const struct process_context *context;
	uint64_t program;   /* its fingerprint; zero until /proc or a tick has told it */
	uint64_t listed_at; /* when its mappings were last read from /proc */
	bool may_lack_mappings;
	uint64_t last_batch; /* in which it had a tick; zero if it never had one */
	uint64_t last_tick;

	struct identity identity;
	struct address_space space;
	struct live_target live;
	struct code_map code_map;
	struct code_dump dump;
	struct vm_probe probe;
	struct sites sites;
	struct functions functions;
	struct unwinder unwinder;
	bool has_settings;
};

struct process *process_find_running(const struct process_context *context, pid_t pid);
struct process *process_fork(struct process *parent, pid_t pid, uint64_t time);
/* The program that follows `old`, which may be NULL. The caller still has to finish that. */
struct process *process_exec(const struct process_context *context, pid_t pid,
			     const struct process *old, uint64_t time);
/* Names what still can be, and leaves its remarks in the profile, which may then be emptied. */
void process_close_interval(struct process *process);
/* Closes the interval and frees it. */
void process_finish(struct process *process);

void process_map(struct process *process, const struct mapping_report *mapping);
/* Finds its VM and reads its code map, as of now. */
void process_prepare(struct process *process);
/* Brings what is known of it to the time of a tick. */
void process_move_to(struct process *process, const struct sample_record *tick, uint64_t batch);
/* Finishes the tick's walk, if the kernel could not. The frames last until the next call. */
void process_unwind(struct process *process, struct tick *tick);
void process_weigh_descriptor(struct process *process, bool sample_agrees);
