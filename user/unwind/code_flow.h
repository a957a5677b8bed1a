/* Works out rules from the instructions, for code that has no unwind data or whose data lies. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/rules.h"

/*
 * `code` is entered at its first byte, just after a call. Returns a rule for each byte, which is
 * RULE_MISSING where no path leads; or NULL if the paths do not agree on the stack.
 */
struct unwind_rule *code_flow_rules(const uint8_t *code, size_t size);
