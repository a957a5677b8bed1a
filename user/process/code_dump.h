/* Finds a process's jitdump, and keeps it at the state that it had at each tick. */
#pragma once

#include "user/process/code_map.h"
#include "vmmap/jitdump.h"

struct code_dump {
	const struct identity *identity;
	struct code_map_listener listener;
	struct mapping_report mapping; /* its path is NULL until the VM has mapped the file */
	struct jitdump *file;
};

void code_dump_clear(struct code_dump *dump);
/* A VM maps its dump as code, for no reason but to be noticed. */
void code_dump_notice(struct code_dump *dump, const struct mapping_report *mapping);
/* Once for each batch of ticks. */
void code_dump_refresh(struct code_dump *dump, uint32_t line_shift);
/* Returns whether the VM may still hold back records from before `time`. */
bool code_dump_move_to(struct code_dump *dump, uint64_t time);
const struct code_entry *code_dump_find(const struct code_dump *dump, uint64_t address);
void code_dump_report(const struct code_dump *dump, struct profile *profile);
