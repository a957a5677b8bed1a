/* Takes one program from "is this a VM?" to a descriptor that samples have confirmed. */
#pragma once

#include "user/process/live_target.h"
#include "user/profile/profile.h"
#include "vmmap/vm.h"

struct vm_probe {
	struct vm *vm;	     /* NULL until one is recognised */
	uint32_t id;	     /* of the descriptor; zero unless attached */
	const char *problem; /* why a recognised VM is not attached */
	char *advice[2];     /* for when it has no code map, and for when it has one */

	bool has_new_code;
	uint64_t recognised_at, next_attempt_at;
	bool is_confirmed;
	unsigned contradictions;
	uint64_t samples, samples_without_descriptor;
	bool was_reported;
};

void vm_probe_clear(struct vm_probe *probe);

/* Does what is due at `now`. Returns whether `vm` or `id` changed. */
bool vm_probe_advance(struct vm_probe *probe, struct live_target *live, uint64_t now);
/* Whether the VM is so young that the next attempt may well succeed. */
bool vm_probe_is_starting(const struct vm_probe *probe, uint64_t now);
/* Takes a sample's word for or against the descriptor. Returns whether `id` changed. */
bool vm_probe_weigh(struct vm_probe *probe, bool agrees);

/* Tells of the samples since the last report. */
void vm_probe_report(struct vm_probe *probe, pid_t pid, bool has_code_map, struct profile *profile);
