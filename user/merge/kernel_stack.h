/* Names a tick's kernel frames. */
#pragma once

#include "user/merge/stack_builder.h"
#include "user/source/tick.h"

struct kernel_names;

struct kernel_names *kernel_names_new(struct machine *machine, struct profile *profile);
void kernel_names_free(struct kernel_names *names);
/* For when the profile is handed over. */
void kernel_names_forget(struct kernel_names *names);

void push_kernel_stack(struct stack_builder *stack, struct kernel_names *names,
		       const struct tick *tick);
