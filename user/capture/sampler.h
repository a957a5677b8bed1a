/* Loads the tick program, runs it on every CPU's clock, and reads what it queues. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "user/capture/stackmap.h"

struct sampler_options {
	uint64_t period; /* nanoseconds */
	/* Zero puts the profiler's descendants in scope instead of listed processes. */
	unsigned target_count;
	bool verbose;
};

/* A record with its stacks at hand. */
struct tick {
	const struct sample_record *record;
	struct addresses kernel, user, walked;
};

typedef void lost_ticks_fn(void *context, const struct lost_key *process, uint64_t count);

struct sampler;

int sampler_new(const struct sampler_options *options, struct sampler **sampler);
void sampler_free(struct sampler *sampler);

int sampler_add_target(struct sampler *sampler, pid_t pid);
void sampler_remove_target(struct sampler *sampler, pid_t pid);
/* NULL removes the process's settings. */
int sampler_set_settings(struct sampler *sampler, pid_t pid,
			 const struct process_settings *settings);

int sampler_start(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);

/* Signals, edge-triggered, when ticks need attention. */
int sampler_fd(const struct sampler *sampler);
/* Otherwise only an urgent tick or a filling ring signals. */
void sampler_signal_next_tick(struct sampler *sampler);

/* The queued records in time order. They and their ticks last until the next call. */
const GPtrArray *sampler_read(struct sampler *sampler);
struct tick sampler_tick(struct sampler *sampler, const struct sample_record *record);
/* Call when stopped. A NULL process stands for those that could not be told apart. */
void sampler_report_lost(struct sampler *sampler, lost_ticks_fn *report, void *context);

/* Valid until the next call; NULL if the kernel has no name for it. */
const char *sampler_kernel_symbol(struct sampler *sampler, uint64_t address);
