/* The walker of bpf/walk.h, going on over a copy of the stack. */
#pragma once

#include <stdbool.h>

#include "bpf/record.h"

struct rule_source {
	/* `is_behind_entry_frame` asks for the rule of a VM's trampoline, if the code is the VM's.
	 */
	struct unwind_rule (*find)(void *context, __u64 address, bool is_behind_entry_frame);
	void *context;
};

/*
 * `frames` holds the copy's frames so far, and has room for MAX_WALKED_FRAMES. Returns the walk's
 * last state, which has their count and why it ended.
 */
struct walk_state host_walk(const struct stack_copy *copy, const struct vm_descriptor *vm,
			    struct rule_source rules, __u64 *frames);
