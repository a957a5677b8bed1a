/*
 * The rules, and so the frame size at each pc, that a program's VMs give for their generated code.
 */
#pragma once

#include "user/unwind/rule_table.h"
#include "user/vms/vm_set.h"

/* A table covers this many addresses, from a bias that is a multiple of it. */
#define VM_RULES_SPAN (1ULL << 40)

struct rule_table *vm_rules_new(const struct vm_set *vms, uint64_t bias);
void vm_rules_free(void *table);
