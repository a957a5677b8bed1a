#include "user/process/vm_probe.h"

#include <inttypes.h>

#include "user/clock.h"
#include "user/process/procfs.h"

#define START_UP_TIME SECOND
/* An embedder may start its VM at any time, so attempts slow down but never cease. */
#define BACK_OFF_DIVISOR 8
#define MAX_ATTEMPT_INTERVAL (5 * SECOND)
#define MAX_CONTRADICTIONS 100
#define PLAIN_WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,:/@%"

void vm_probe_clear(struct vm_probe *probe)
{
	vm_free(probe->vm);
	g_free(probe->command);
}

static char *command_with_code_map(const struct vm *vm, pid_t pid)
{
	g_auto(GStrv) argv = procfs_command_line(pid);
	g_auto(GStrv) words =
		vm->adapter->command_with_code_map(argv ?: (char *[]){ "PROGRAM", NULL });

	for (char **word = words; *word; word++) {
		if (**word && !(*word)[strspn(*word, PLAIN_WORD_CHARACTERS)])
			continue;

		g_autofree char *bare = *word;

		*word = g_shell_quote(bare);
	}
	return g_strjoinv(" ", words);
}

static bool is_withdrawn(const struct vm_probe *probe)
{
	return probe->contradictions >= MAX_CONTRADICTIONS;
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
	if (!probe->vm || probe->id || is_withdrawn(probe) || now < probe->next_attempt_at)
		return recognised;

	address_space_recheck_anonymous(live->space);
	probe->problem = probe->vm->adapter->attach(probe->vm);
	if (probe->problem) {
		probe->next_attempt_at = now + MIN((now - probe->recognised_at) / BACK_OFF_DIVISOR,
						   MAX_ATTEMPT_INTERVAL);
		return recognised;
	}
	probe->id = ++last_id;
	if (probe->vm->needs_code_map)
		probe->command = command_with_code_map(probe->vm, live->space->identity->pid);
	return true;
}

bool vm_probe_is_starting(const struct vm_probe *probe, uint64_t now)
{
	return probe->problem && now < probe->recognised_at + START_UP_TIME;
}

bool vm_probe_weigh(struct vm_probe *probe, bool agrees)
{
	probe->is_confirmed |= agrees;
	if (probe->is_confirmed || !probe->id)
		return false;
	probe->contradictions++;
	if (!is_withdrawn(probe))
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
		probe->problem && probe->samples && !is_withdrawn(probe) &&
		probe->next_attempt_at < probe->recognised_at + START_UP_TIME / 10;

	if (!probe->vm || ended_while_starting)
		return;
	if (probe->problem) {
		profile_say(profile->notes,
			    "Process %d has a %s VM, but %s. Its %" PRIu64
			    " samples have native stacks only, with no tags.",
			    pid, probe->vm->adapter->name, probe->problem, probe->samples);
		return;
	}
	profile_say(profile->vms, "%s, process %d, %" PRIu64 " samples", probe->vm->description,
		    pid, probe->samples);
	if (probe->command && !has_code_map)
		profile_say(profile->notes,
			    "Process %d has no perf map, so its JIT code is " UNKNOWN_FRAME
			    ". To name it, start it as: %s",
			    pid, probe->command);
}

void vm_probe_report(struct vm_probe *probe, pid_t pid, bool has_code_map, struct profile *profile)
{
	if (probe->samples || !probe->was_reported)
		report(probe, pid, has_code_map, profile);
	probe->was_reported = true;
	probe->samples = 0;
}
