#include "user/merge/stackmap_chain.h"

#include "user/merge/chain_32_bit.h"

/* Nothing marks the root of such a chain, but a pc with no caller at all is surely not one. */
static enum walk_end end_of_chain(uint32_t callers, bool hit_limit)
{
	return hit_limit ? WALK_TOO_DEEP : callers ? WALK_AT_ROOT : WALK_BROKEN;
}

/* Keeps the chain down to managed code, where it should meet the walk, at once or after a stub. */
static void join_at_exit_frame(struct process *process, struct tick *tick)
{
	static __u64 frames[MAX_STACKMAP_FRAMES + MAX_WALKED_FRAMES];
	struct addresses chain = tick->user, walked = tick->walked;
	uint32_t count = 0, next = 1;

	for (; next < chain.count && !sites_is_managed(&process->sites, chain.at[next] - 1);
	     next++) {
		if (!sites_at(&process->sites, chain.at[next] - 1))
			break;
		frames[count++] = chain.at[next];
	}

	/* The walk begins with the mark of the exit frame. */
	uint64_t first = walked.count > 1 ? walked.at[1] : 0;
	bool meets =
		(next < chain.count && chain.at[next] == first) ||
		(next + 1 < chain.count && sites_is_managed(&process->sites, chain.at[next] - 1) &&
		 chain.at[next + 1] == first);

	if (!meets)
		frames[count++] = WALK_GAP;
	memcpy(frames + count, walked.at, walked.count * sizeof(*frames));
	tick->walked = (struct addresses){ frames, count + walked.count };
}

void adopt_stackmap_chain(struct process *process, struct tick *tick)
{
	const struct sample_record *record = tick->record;

	if (record->is_32_bit) {
		adopt_32_bit_chain(process, tick);
	} else if (record->vm.exit_fp) {
		join_at_exit_frame(process, tick);
		if (!process->probe.vm || !process->probe.vm->descriptor.entries.test)
			tick->walk_end =
				end_of_chain(tick->walked.count, tick->walk_end == WALK_TOO_DEEP);
	} else if (tick->user.count) {
		tick->walked = (struct addresses){ tick->user.at + 1, tick->user.count - 1 };
		tick->walk_end = end_of_chain(tick->walked.count, tick->user.hit_limit);
	} else if (record->is_vm_thread && !sites_is_managed(&process->sites, record->user_pc)) {
		/* A helper thread has no entry frame to end at. */
		bool has_managed = false;

		for (uint32_t i = 0; i < tick->walked.count; i++)
			has_managed |= sites_is_managed(&process->sites, tick->walked.at[i] - 1);
		if (!has_managed)
			tick->walk_end =
				end_of_chain(tick->walked.count, tick->walk_end == WALK_TOO_DEEP);
	}
}
