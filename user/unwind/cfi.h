/* Turns a row of call frame information, as libdw gives it, into a rule. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "bpf/rules.h"
#include "vmmap/base/span.h"

/* Fails if `cfi` does not cover `address`. Otherwise the rule holds to the end of `row`. */
bool cfi_rule_at(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule *rule, struct span *row);
