/* Finishes one program's walks, and teaches the tick program the code that they went through. */
#pragma once

#include "user/process/sites.h"
#include "user/unwind/rule_store.h"

struct unwinder {
	struct rule_store *store;
	struct sites *sites;
	const struct vm *vm; /* if it is attached */

	/* What the tick program is told. */
	GArray *ranges; /* struct code_range, oldest first */
	uint32_t ranges_id;
	uint16_t trampoline_rule;

	/* Ticks with an id up to `stale_id` may have crossed `stale` by the rules of other code. */
	struct span stale;
	uint32_t stale_id;
};

void unwinder_init(struct unwinder *unwinder, struct rule_store *store, struct sites *sites);
void unwinder_clear(struct unwinder *unwinder);
void unwinder_fill_settings(const struct unwinder *unwinder, struct process_settings *settings);
void unwinder_set_vm(struct unwinder *unwinder, const struct vm *vm);

/* These two return whether the settings changed. */
bool unwinder_forget(struct unwinder *unwinder, struct span span);
/* Leaves the tick with its final frames, which last until the next call. */
bool unwinder_finish(struct unwinder *unwinder, struct tick *tick);
