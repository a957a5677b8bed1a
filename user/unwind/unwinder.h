/* Finishes one program's walks, and teaches the tick program the code that they went through. */
#pragma once

#include "user/names/sites.h"
#include "user/source/tick.h"
#include "user/unwind/rule_store.h"

struct unwinder;

struct unwinder *unwinder_new(struct machine *machine, struct rule_store *store,
			      struct sites *sites, const struct address_space *space,
			      const struct vm_set *vms);
void unwinder_free(struct unwinder *unwinder);

/* It rises whenever the tick program must be told something new. */
uint32_t unwinder_generation(const struct unwinder *unwinder);
void unwinder_fill_settings(const struct unwinder *unwinder, struct process_settings *settings);

/* Other code has taken these addresses. Ticks that are still queued may have been misled. */
void unwinder_forget(struct unwinder *unwinder, struct span span);
/* More is known of the same code, as when a VM is attached, so its rules are to be learned anew. */
void unwinder_start_over(struct unwinder *unwinder);
/* Leaves the tick with its final frames, which last until the next call. */
void unwinder_finish(struct unwinder *unwinder, struct tick *tick);
