/*
 * Compares each process's ticks with its CPU time. The kernel skips ticks without a word: while a
 * thread is in a BPF map call, when ticks outlast their period, or when a CPU's clock has stopped.
 */
#pragma once

#include "user/source/machine.h"

/* It hears of ticks that were due and never came, where they are too many to be chance. */
typedef void shortfall_fn(void *context, pid_t pid, const char *name, uint64_t ticks);

struct audit;

struct audit *audit_new(struct machine *machine, shortfall_fn *report, void *context);
void audit_free(struct audit *audit);

/* Feed these two in time order. */
void audit_count(struct audit *audit, const struct sample_record *tick);
void audit_apply(struct audit *audit, const struct side_record *event);
void audit_end_batch(struct audit *audit, bool is_caught_up);
void audit_close_interval(struct audit *audit);
