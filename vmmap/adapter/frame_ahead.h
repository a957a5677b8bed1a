/* Tells whether generated code that keeps frame pointers has its own frame at some point. */
#pragma once

#include "vmmap/adapter/target.h"
#include "vmmap/base/processor.h"

/* `pc` is the first byte of an instruction. */
enum own_frame frame_ahead(struct target *target, struct span function, uint64_t pc);
