/*
 * Keeps the rules of the code that has run, in the tables that the tick program reads. A file's
 * rules serve every process that maps it, and leave soon after it is closed. When a table is full,
 * its oldest chunks make room.
 */
#pragma once

#include "user/capture/sampler.h"
#include "user/unwind/file_rules.h"

struct rule_store;

/* Without a map of chunks, the rules serve the loader alone. */
struct rule_store *rule_store_new(struct rule_tables tables);
void rule_store_free(struct rule_store *store);

/* Zero, which is RULE_MISSING, if there are too many. */
uint16_t rule_store_id(struct rule_store *store, const struct unwind_rule *rule);
/* The rule for one of the file's own addresses. Installs its chunk, if it is not there. */
struct unwind_rule rule_store_find(struct rule_store *store, struct file_rules *file,
				   uint64_t address);
