/* Joins a tick's native frames, its tag and its managed frames. */
#pragma once

#include "user/merge/stack_builder.h"
#include "user/process/process.h"

void push_user_frames(struct stack_builder *stack, struct process *process, struct tick *tick);
