/* Puts each VM's tag where its managed code was left, once the frames around it are corrected. */
#pragma once

#include "user/merge/readings.h"

/* They are those of the VM that is nearest to the leaf. Any may be NULL. */
struct vm_labels {
	const char *vm, *tag, *entry;
};

/* It also drops the frames that cannot be believed, as a tag's place depends on which those are. */
struct vm_labels trace_place_tags(struct trace *trace, struct vm_reading_view views[MAX_VMS]);
