/* The CPU clocks that run the tick program. */
#pragma once

#include <bpf/libbpf.h>

struct clocks;

/* `period` is the mean time between two ticks of a CPU, in nanoseconds. */
struct clocks *clocks_new(const struct bpf_program *tick, uint64_t period, bool includes_idle);
void clocks_free(struct clocks *clocks);

/* Starts the CPU's, or starts them anew. -ENODEV, which is not reported, if it is offline. */
int clocks_start(struct clocks *clocks, int cpu);
/*
 * Sleeps for a random time. New clocks are a whole period from their first tick, so without this
 * the start of a command would never be sampled.
 */
void clocks_wait_at_random(const struct clocks *clocks);
void clocks_stop(struct clocks *clocks);
