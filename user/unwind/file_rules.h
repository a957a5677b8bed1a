/* The unwind rules of one ELF file. Addresses are the file's own. */
#pragma once

#include "bpf/rules.h"
#include "user/symbol/binary.h"

struct file_rules;

/* Made when first asked for, and freed with the binary, whose names must have been loaded. */
struct file_rules *file_rules_of(struct binary *binary);
/* Never that of another file, even one long closed. */
uint32_t file_rules_id(const struct file_rules *rules);
/* A flag that is set when the file is closed. Give it back with g_rc_box_release(). */
bool *file_rules_watch(const struct file_rules *rules);

/* Rules in order, each from its offset to the next one's. */
struct chunk_row {
	uint32_t offset;
	struct unwind_rule rule;
};

/* Of struct chunk_row; the first is at offset zero. Takes bounded time and memory. */
GArray *file_rules_chunk(struct file_rules *rules, uint32_t number);
