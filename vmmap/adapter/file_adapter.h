/*
 * A file adapter knows a compiler whose programs are native code, but have their own tables of
 * functions and their own ways of using the stack.
 */
#pragma once

#include "bpf/rules.h"
#include "vmmap/adapter/target.h"

/* `name` lasts as long as the file. */
typedef void function_fn(void *context, struct span span, const char *name);

struct file_adapter {
	bool (*recognise)(struct target_file *file);
	/* Lists the functions of a file that was stripped of its symbols. */
	void (*list_functions)(struct target_file *file, function_fn *report, void *context);
	/*
	 * Gives the rule for code that .eh_frame does not cover. `function` is NULL if it is
	 * unknown. The rest is what the debug information or the instructions say: `frame_size` is
	 * the distance from the stack pointer to the caller's, or zero if they do not tell.
	 */
	struct unwind_rule (*rule_for)(const char *function, bool has_frame, int32_t frame_size);
};
