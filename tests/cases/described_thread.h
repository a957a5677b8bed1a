/* A thread of a VM that describes itself through libvmmap. */
#pragma once

#include <stdint.h>

/* Runs the bytecode functions "script" and "build". Returns the address of the outer frame. */
uint64_t described_run(void);
void described_set_tag(uint64_t tag);
void described_set_exit_frame(void);
