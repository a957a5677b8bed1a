/* For a tick whose native frames came by frame pointer, makes them read like a walk's. */
#pragma once

#include "user/process/process.h"

/* The tick's walked frames then hold all its callers, until the next call. */
void adopt_stackmap_chain(struct process *process, struct tick *tick);
