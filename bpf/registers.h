/* The walker keeps sixteen registers. Each processor's header says which, and their roles. */
#pragma once

#include <linux/types.h>

#define REGISTER_COUNT 16
#define BIT(n) (1ULL << (n))

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#include "bpf/arm64/registers.h"
#else
#include "bpf/x86/registers.h"
#endif
