/* Tells whether generated code that keeps frame pointers has its own frame at some point. */
#pragma once

#include "vmmap/adapter/target.h"
#include "vmmap/base/processor.h"

/* `pc` is the first byte of an instruction. */
enum own_frame frame_ahead(struct target *target, struct span function, uint64_t pc);
/* The same, where the function's bounds are unknown. It looks only as far as the page's end. */
enum own_frame frame_ahead_unbounded(struct target *target, uint64_t pc);
