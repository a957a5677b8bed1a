/* Rules for code that has no unwind data, or whose data lies. Each processor has its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/rules.h"

/* What these may look at, from the address in question on. */
#define CODE_WINDOW 32

/* The rule of a function's first instruction. */
extern const struct unwind_rule rule_at_entry;

/* These give RULE_MISSING if they know nothing. */
struct unwind_rule rule_in_plt(uint64_t offset);
/* For the few pieces of the kernel's and libc's code that are known by sight. */
struct unwind_rule rule_by_sight(const uint8_t code[CODE_WINDOW], uint64_t address);

bool is_padding(const uint8_t *code, size_t size);
/* Whether a function that begins so has a frame pointer that does not lead to its caller's sp. */
bool frame_pointer_misleads(const uint8_t code[CODE_WINDOW]);

/*
 * `code` is entered at its first byte, just after a call. Returns a rule for each byte, which is
 * RULE_MISSING where no path leads; or NULL if the paths do not agree on the stack.
 */
struct unwind_rule *code_flow_rules(const uint8_t *code, size_t size);
