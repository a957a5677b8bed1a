/* For a tick whose native frames the kernel took by frame pointer. */
#pragma once

#include "user/merge/trace.h"

/* Appends the leaf's callers, from the stackmap and from any walk of managed frames. */
void trace_add_stackmap_chain(struct trace *trace);
