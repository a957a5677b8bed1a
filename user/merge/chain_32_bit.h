/* The callers in a 32-bit process, which is not unwound. */
#pragma once

#include "user/merge/trace.h"

/* Appends the leaf's callers. They are never taken for the whole stack. */
void trace_add_32_bit_chain(struct trace *trace);
