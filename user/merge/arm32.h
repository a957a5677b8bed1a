/* 32-bit Arm code is not unwound. Only its link register may give one caller. */
#pragma once

#include "user/process/process.h"

/*
 * The return address in `link`, without its Thumb bit, if it follows a direct call to the function
 * at `pc`. Otherwise the register may be stale, and the result is zero.
 */
uint64_t arm32_caller(struct process *process, uint64_t pc, uint64_t link);
