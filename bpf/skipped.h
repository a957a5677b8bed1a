/*
 * A clock that cannot keep its rate, as near the kernel's highest, skips ticks without a word. They
 * are found by the time that a thread has had its CPU for.
 */
#pragma once

#include "bpf/kernel_types.h"

/* A CPU's two clocks do not tick evenly. */
#define SLACK_PERIODS 3
/* A longer silence is a hypervisor's doing, and no time of the thread's. */
#define MAX_SILENT_NANOSECONDS 1000000

static __u32 count_skipped_ticks(const struct task_struct *task, __u64 now, struct cadence *cadence)
{
	__u64 switches = task->nvcsw + task->nivcsw;

	if (cadence->thread != task->pid || cadence->switches != switches ||
	    now - cadence->last_tick > MAX_SILENT_NANOSECONDS)
		*cadence =
			(struct cadence){ .thread = task->pid, .switches = switches, .due = now };

	__u64 late = now > cadence->due ? (now - cadence->due) / period : 0;
	__u32 skipped = late > SLACK_PERIODS ? late - SLACK_PERIODS : 0;

	cadence->last_tick = now;
	cadence->due += (1 + skipped) * period;
	return skipped;
}
