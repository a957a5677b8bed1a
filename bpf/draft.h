/*
 * The space in which one CPU builds its records.
 *
 * The larger steps of a tick are functions that are not static, and take this as an argument. The
 * verifier then checks each once, and not for every path that leads to it.
 */
#pragma once

#include "bpf/record.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#define MAX_LIST_SIZE (MAX_INTERPRETED_FRAMES * sizeof(struct interpreted_frame))
#define MAX_FRAMES_SIZE ((MAX_WALKED_FRAMES + 2 * MAX_STACKMAP_FRAMES) * sizeof(__u64))
#define MAX_COPY_SIZE (sizeof(struct stack_copy) + MAX_COPIED_PAGES * STACK_PAGE_SIZE)

const volatile __u64 period; /* the mean time between two ticks */

/* When ticks came, and are due, since a thread got the CPU; see bpf/skipped.h. */
struct cadence {
	int thread;
	__u64 switches;
	__u64 last_tick, due;
};

/* Reading user memory costs much the same for this many bytes as for one word. */
#define WINDOW_SIZE 512
#define CACHED_RULES 1024

struct cached_rule {
	__u64 address;
	__u32 settings_serial, id;
};

struct draft {
	__u64 window_start, window[WINDOW_SIZE / sizeof(__u64)];
	struct cached_rule cached_rules[CACHED_RULES];
	__u32 settings_serial; /* as the tick began */
	struct cadence cadence;
	struct walk_state walk;
	struct interpreted_frame list[MAX_INTERPRETED_FRAMES];
	__u64 next_frame, carried_pc; /* while the list is read */

	struct sample_record record;
	union {
		__u8 tail[MAX_FRAMES_SIZE + MAX_LIST_SIZE + MAX_COPY_SIZE];
		/* These are done with before the tail is written. */
		struct {
			struct function_record function;
			__u8 parts[(1 + VM_FUNCTION_PARTS) * MAX_PART_SIZE];
		};
	};
};

/* One for each CPU; a per-CPU map holds nothing this large. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct draft);
} drafts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* Shows the verifier a bound that holds by construction. */
static __always_inline __u64 at_most(__u64 value, __u64 limit)
{
	barrier_var(value);
	if (value > limit)
		value = limit;
	barrier_var(value);
	return value;
}

/* What a bpf_loop() callback is given, and the walker. */
struct loop {
	const struct process_settings *process;
	struct draft *draft;
};
