/* Tells whether generated code that keeps frame pointers has its own frame at some point. */
#pragma once

#include "vmmap/vm.h"

/* `pc` is the first byte of an instruction. */
enum vm_frame frame_ahead(struct target *target, struct span function, uint64_t pc);
