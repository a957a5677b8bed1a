/* What each address of one program means, worked out once and forgotten when that changes. */
#pragma once

#include "user/process/code_dump.h"
#include "user/process/late_names.h"
#include "user/process/live_target.h"
#include "user/symbol/line_queue.h"
#include "vmmap/vm.h"

#define EVERYWHERE ((struct span){ 0, UINT64_MAX })

enum call_check {
	CALL_UNCHECKED,
	CALL_ENDS_HERE,
	CALL_ABSENT
};

struct site {
	uint64_t address;
	frame_id frame; /* may be NO_FRAME */
	bool is_managed;
	struct span function; /* empty if its bounds are unknown */

	/* Filled in when first asked for: */
	enum vm_frame frame_state;
	const char *entry_name;
	enum call_check call, live_call;
	/* The frame is a draft, which a perf-map line yet to come may name. */
	bool awaits_name;
};

struct sites {
	struct profile *profile;
	struct line_queue *lines;
	struct live_target *live;
	const struct code_map *code_map;
	const struct code_dump *dump;
	struct late_names late;
	struct vm *vm; /* or NULL */
	GTree *by_address;
	GHashTable *index; /* of the same, as a tree is slow to search */
};

void sites_init(struct sites *sites, struct profile *profile, struct line_queue *lines,
		struct live_target *live, const struct code_map *code_map,
		const struct code_dump *dump);
void sites_clear(struct sites *sites);

/* NULL if no code is there. The site lasts until something is forgotten. */
struct site *sites_at(struct sites *sites, uint64_t address);
bool sites_is_managed(struct sites *sites, uint64_t address);
/* The frame of an interpreter's pc, which only the code map can name. */
frame_id sites_bytecode_frame(struct sites *sites, uint64_t pc);
/* The VM's part of the mapping at `address`, whatever the code map says. */
struct span sites_managed_code(const struct sites *sites, uint64_t address);
/* The name of the entry that a tag points to, or NULL if nothing is there. */
const char *sites_entry_name(struct sites *sites, const struct vm_activity *activity);

void sites_forget(struct sites *sites, struct span span);
void sites_close_interval(struct sites *sites);
/* For when a VM is found or attached. */
void sites_set_vm(struct sites *sites, struct vm *vm);
/* See late_names_move_to(). */
void sites_move_to(struct sites *sites, uint64_t time, bool records_may_come);
/* The listener for the program's perf map and jitdump. */
void sites_on_code_entry(void *sites, const struct code_entry *entry);
