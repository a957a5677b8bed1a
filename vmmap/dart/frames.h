/* Tells from Dart's machine code where the frame-pointer chain skips or invents a frame. */
#pragma once

#include "vmmap/adapter/vm.h"
#include "vmmap/dart/layout.h"

/* See the adapter's frame_shape. */
struct frame_shape dart_frame_shape(struct target *target, const struct dart_layout *layout,
				    struct span function, uint64_t address, bool is_in_call);
/* Whether the address is in the code through which native code calls back into Dart. */
bool dart_is_trampoline(struct target *target, uint64_t address);
struct unwind_rule dart_trampoline_rule(struct target *target, uint64_t return_address);
/* The start of the VM's C++ function that holds `address`, or zero. */
uint64_t dart_function_start(struct target *target, uint64_t address);
