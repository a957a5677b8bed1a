/* Tells from Dart's machine code where the frame-pointer chain skips or invents a frame. */
#pragma once

#include "vmmap/dart/layout.h"
#include "vmmap/vm.h"

enum vm_frame dart_frame_at(struct target *target, struct span function, uint64_t pc);
bool dart_is_leaf_call_return(struct target *target, const struct dart_layout *layout,
			      uint64_t address);
/* Whether the address is in the code through which native code calls back into Dart. */
bool dart_is_trampoline(struct target *target, uint64_t address);
struct unwind_rule dart_trampoline_rule(struct target *target, uint64_t return_address);
/* The start of the VM's C++ function that holds `address`, or zero. */
uint64_t dart_function_start(struct target *target, uint64_t address);
