/*
 * One line for each stack: its frames, root first, joined by ";", then its count. A comparison has
 * both sides' counts, as flamegraph.pl takes them.
 */
#include <inttypes.h>

#include "user/output/format.h"
#include "user/profile/stack_order.h"

int write_folded(const struct profile *profile, FILE *out)
{
	g_autoptr(GPtrArray) stacks = profile_sorted_stacks(profile);
	uint64_t counts[SIDE_COUNT] = { 0 };

	for (unsigned i = 0; i < stacks->len; i++) {
		const struct stack *stack = stacks->pdata[i];
		const struct stack *next = stacks->pdata[MIN(i + 1, stacks->len - 1)];

		/* Stacks that differ only in their labels share a line. */
		counts[stack->side] += stack->count;
		if (i + 1 < stacks->len &&
		    profile_common_depth(profile, stack, next) == MAX(stack->depth, next->depth))
			continue;
		for (uint32_t depth = 0; depth < stack->depth; depth++) {
			fputs(depth ? ";" : "", out);
			fputs(profile_frame_at(profile, stack->frames[depth])->name, out);
		}
		fprintf(out, " %" PRIu64, counts[BEFORE]);
		if (profile_is_comparison(profile))
			fprintf(out, " %" PRIu64, counts[AFTER]);
		fputc('\n', out);
		counts[BEFORE] = counts[AFTER] = 0;
	}
	return 0;
}
