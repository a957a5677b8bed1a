/* The table that tells the tick program which rules hold where in one program. */
#pragma once

#include <stdbool.h>

#include "bpf/record.h"
#include "vmmap/base/span.h"

struct code_ranges;

struct code_ranges *code_ranges_new(void);
void code_ranges_free(struct code_ranges *ranges);

/* It rises with each change. A tick records the one that it walked by. */
uint32_t code_ranges_id(const struct code_ranges *ranges);
void code_ranges_fill_settings(const struct code_ranges *ranges, struct process_settings *settings);

/* Whether `address` is in a range that has the table and bias, or the one rule, of `like`. */
bool code_ranges_have(const struct code_ranges *ranges, uint64_t address, struct code_range like);
/* Adds a range in place of those that it overlaps. When the table is full, the oldest goes. */
void code_ranges_add(struct code_ranges *ranges, struct span span, struct code_range like);
/* Returns whether it removed any. */
bool code_ranges_remove(struct code_ranges *ranges, struct span span);
void code_ranges_set_trampoline(struct code_ranges *ranges, unsigned vm, uint16_t rule);
