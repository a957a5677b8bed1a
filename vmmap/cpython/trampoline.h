/* With `-X perf`, each Python function runs under a copy of a trampoline, which has its name. */
#pragma once

#include "vmmap/adapter/vm.h"

/* See the adapter's rule_at. */
bool cpython_trampoline_rule(const struct vm *vm, uint64_t address, struct unwind_rule *rule,
			     uint64_t *end);
