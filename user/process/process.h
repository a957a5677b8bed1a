/* One program in one process: all that ends at exec or exit. */
#pragma once

#include "user/capture/sampler.h"
#include "user/process/sites.h"
#include "user/process/vm_probe.h"

/* What all processes of a capture share. */
struct process_context {
	struct sampler *sampler;
	struct object_cache *objects;
	struct profile *profile;
};

struct process {
	const struct process_context *context;
	struct identity identity;
	struct address_space space;
	struct code_map code_map;
	struct vm_probe probe;
	struct sites sites;
	uint64_t last_batch; /* in which it had a tick */
};

struct process *process_find_running(const struct process_context *context, pid_t pid);
struct process *process_fork(const struct process *parent, pid_t pid, uint64_t time);
/* The program that takes the place of `old`, which the caller still has to finish. */
struct process *process_exec(const struct process *old, uint64_t time);
/* Names what still can be, leaves its remarks in the profile, and frees it. */
void process_finish(struct process *process);

void process_map(struct process *process, const struct mapping_report *mapping);
/* Reads its mappings from /proc. Returns 0 or -errno. */
int process_list_mappings(struct process *process);
/* Finds its VM and code map before the first tick. */
void process_prepare(struct process *process, uint64_t now);
/* Brings what is known of it to the time of a tick. */
void process_move_to(struct process *process, const struct sample_record *tick, uint64_t batch);
void process_weigh_descriptor(struct process *process, bool sample_agrees);
