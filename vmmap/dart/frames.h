/* Tells from Dart's machine code where the frame-pointer chain skips or invents a frame. */
#pragma once

#include "vmmap/dart/layout.h"
#include "vmmap/vm.h"

enum vm_frame dart_frame_at(struct target *target, struct span function, uint64_t pc);
bool dart_is_leaf_call_return(struct target *target, const struct dart_layout *layout,
			      uint64_t address);
