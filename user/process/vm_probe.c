#include "user/process/vm_probe.h"

#include <inttypes.h>

#include "user/base/clock.h"
#include "user/process/procfs.h"

#define START_UP_TIME SECOND
/* An embedder may start its VM at any time, so attempts slow down but never cease. */
#define BACK_OFF_DIVISOR 8
#define MAX_ATTEMPT_INTERVAL (5 * SECOND)
#define MAX_CONTRADICTIONS 100

void vm_probe_clear(struct vm_probe *probe)
{
	vm_free(probe->vm);
	g_free(probe->advice[false]);
	g_free(probe->advice[true]);
}

/* Asked now, as the process may be gone by the time that it is known to lack a code map. */
static void ask_for_advice(struct vm_probe *probe, pid_t pid)
{
	if (!probe->vm->adapter->advise)
		return;

	g_auto(GStrv) arguments = procfs_command_line(pid);
	g_auto(GStrv) environment = procfs_environment(pid);
	struct vm_launch launch = { arguments ?: (char *[]){ "PROGRAM", NULL },
				    environment ?: (char *[]){ NULL } };

	probe->advice[false] = probe->vm->adapter->advise(probe->vm, &launch, false);
	probe->advice[true] = probe->vm->adapter->advise(probe->vm, &launch, true);
}

static bool is_given_up(const struct vm_probe *probe)
{
	return probe->vm->is_unsupported || probe->contradictions >= MAX_CONTRADICTIONS;
}

bool vm_probe_advance(struct vm_probe *probe, struct live_target *live, uint64_t now)
{
	static uint32_t last_id;
	bool recognised = false;

	if (!probe->vm && probe->has_new_code) {
		probe->has_new_code = false;
		probe->vm = vm_recognise(&live->target);
		probe->recognised_at = now;
		recognised = probe->vm;
	}
	if (!probe->vm || probe->id || is_given_up(probe) || now < probe->next_attempt_at)
		return recognised;

	address_space_recheck_anonymous(live->space);
	probe->problem = vm_attach(probe->vm);
	if (!probe->problem || is_given_up(probe))
		ask_for_advice(probe, live->space->identity->pid);
	if (probe->problem) {
		probe->next_attempt_at = now + MIN((now - probe->recognised_at) / BACK_OFF_DIVISOR,
						   MAX_ATTEMPT_INTERVAL);
		return recognised;
	}
	probe->id = ++last_id;
	return true;
}

bool vm_probe_is_starting(const struct vm_probe *probe, uint64_t now)
{
	return probe->problem && !is_given_up(probe) && now < probe->recognised_at + START_UP_TIME;
}

bool vm_probe_weigh(struct vm_probe *probe, bool agrees)
{
	probe->is_confirmed |= agrees;
	if (probe->is_confirmed || !probe->id)
		return false;
	probe->contradictions++;
	if (!is_given_up(probe))
		return false;
	probe->id = 0;
	probe->problem = "its threads do not hold what its code led to expect";
	return true;
}

static void report(const struct vm_probe *probe, pid_t pid, bool has_code_map,
		   struct profile *profile)
{
	/* A launcher may be a VM that execs the real one before it has fully started. */
	bool ended_while_starting =
		probe->problem && probe->samples && !is_given_up(probe) &&
		probe->next_attempt_at < probe->recognised_at + START_UP_TIME / 10;

	if (!probe->vm || ended_while_starting)
		return;
	if (probe->problem)
		profile_say(profile->notes,
			    "Process %d has a %s VM, but %s. Its %" PRIu64
			    " samples have %s no tags.",
			    pid, probe->vm->name, probe->problem, probe->samples,
			    has_code_map ? "the names in its code map, but"
					 : "native stacks only, with");
	if (!probe->problem || has_code_map)
		profile_say(profile->vms, "%s, process %d, %" PRIu64 " samples",
			    probe->problem ? probe->vm->name : probe->vm->description, pid,
			    probe->samples);
	if (probe->advice[has_code_map])
		profile_say(profile->notes, "Process %d %s", pid, probe->advice[has_code_map]);
}

void vm_probe_report(struct vm_probe *probe, pid_t pid, bool has_code_map, struct profile *profile)
{
	if (probe->samples || !probe->was_reported)
		report(probe, pid, has_code_map, profile);
	if (probe->id)
		profile->before_vm_was_read += probe->samples_without_descriptor;
	probe->was_reported = true;
	probe->samples = probe->samples_without_descriptor = 0;
}
