/* The machine that the profiler runs on. */
#pragma once

#include "user/source/sampler.h"

struct live;

/* Without a sampler it has no events, and only its processes can be looked at. */
struct live *live_new(struct sampler *sampler);
void live_free(struct live *live);
struct machine *live_machine(struct live *live);

/* The first starts the side band of every CPU, and the second its clocks. Both report a failure. */
int live_follow_processes(struct live *live);
int live_start_clocks(struct live *live);
void live_stop_clocks(struct live *live);
/* Signals, edge-triggered, when there is a batch that should not wait. */
int live_fd(const struct live *live);

/* Puts an event of the loader's own at the end of the next batch. */
void live_announce(struct live *live, enum event_kind kind, pid_t pid);
