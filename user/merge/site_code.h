/* What the machine code at a site says of the stack. The site keeps the answers. */
#pragma once

#include "user/process/sites.h"

enum vm_frame site_frame_state(struct sites *sites, struct site *site, bool is_in_call);
/* Whether a call can end at this site, as it must where a return address leads. */
bool site_ends_call(struct sites *sites, struct site *site);
/* The same of generated code, as it is now. That is for a word that may be no return address. */
bool site_ends_live_call(struct sites *sites, struct site *site);
