/* The code source for a process's jitdump, kept at the state that the file had at each tick. */
#pragma once

#include "user/names/code_source.h"
#include "user/names/late_names.h"

struct code_source *jitdump_source_new(const struct identity *identity, const struct vm_set *vms,
				       struct budget *budget, struct late_names *late);
/* Call it for each new mapping. A VM maps its jitdump as code so that profilers find the file. */
void jitdump_source_notice(struct code_source *source, const struct mapping_report *mapping);
