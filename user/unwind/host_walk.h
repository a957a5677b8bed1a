/* The walker of bpf/walk.h, going on over a copy of the stack. */
#pragma once

#include <stdbool.h>

#include "bpf/record.h"

struct rule_source {
	struct unwind_rule (*find)(void *context, __u64 address, const struct walk_state *state);
	void *context;
};

struct walk_vm {
	const struct vm_descriptor *descriptor; /* all zero without a VM */
	const struct interpreted_frame *interpreted;
	__u32 interpreted_count;
};

/*
 * `frames` holds the copy's frames so far, and has room for MAX_WALKED_FRAMES. Returns the walk's
 * last state, which has their count and why it ended.
 */
struct walk_state host_walk(const struct stack_copy *copy, struct walk_vm vm,
			    struct rule_source rules, __u64 *frames);
