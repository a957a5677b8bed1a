/* Joins a tick's native frames, its tags and its managed frames into one named stack. */
#pragma once

#include "user/merge/stack_builder.h"
#include "user/world/process.h"

void push_user_stack(struct stack_builder *stack, const struct process *process,
		     const struct tick *tick);
