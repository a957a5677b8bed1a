/* What the machine code at a site says about the stack. The site keeps the answers. */
#pragma once

#include "user/names/sites.h"

struct frame_shape site_frame_shape(struct sites *sites, struct site *site, bool is_in_call);
/* Whether a VM gives the frame's size here, so that a walk by rules needs no correction. */
bool site_has_vm_rule(struct sites *sites, struct site *site);
/* Whether a call can end at this site, as it must where a return address leads. */
bool site_ends_call(struct sites *sites, struct site *site);
/*
 * Asks the same of the process's memory as it is now, and so of generated code too. Use it for a
 * word that may not be a return address at all.
 */
bool site_ends_call_in_memory(struct sites *sites, struct site *site);

/* The name of the entry that a tag points to, or NULL if no code is there. */
const char *site_entry_name(struct sites *sites, const struct vm_activity *activity);
/* Returns NULL if the site is in no known function. */
const char *site_function_name(const struct sites *sites, const struct site *site);
bool sites_read_code(const struct sites *sites, uint64_t address, void *into, size_t size);
