/* The callers in a 32-bit process, which is not unwound. */
#pragma once

#include "user/process/process.h"

/* Sets the tick's walked frames. They are never taken for whole. */
void adopt_32_bit_chain(struct process *process, struct tick *tick);
