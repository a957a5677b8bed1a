#include "user/unwind/code_ranges.h"

#include <glib.h>

struct code_ranges {
	GArray *ranges; /* Of struct code_range. The oldest is first. */
	uint32_t id;
	uint32_t trampoline_rules[MAX_VMS];
};

struct code_ranges *code_ranges_new(void)
{
	struct code_ranges ranges = { g_array_new(FALSE, FALSE, sizeof(struct code_range)) };

	return g_memdup2(&ranges, sizeof(ranges));
}

void code_ranges_free(struct code_ranges *ranges)
{
	g_array_unref(ranges->ranges);
	g_free(ranges);
}

uint32_t code_ranges_id(const struct code_ranges *ranges)
{
	return ranges->id;
}

static struct code_range range_at(const struct code_ranges *ranges, unsigned index)
{
	return g_array_index(ranges->ranges, struct code_range, index);
}

static int compare_starts(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

void code_ranges_fill_settings(const struct code_ranges *ranges, struct process_settings *settings)
{
	for (unsigned i = 0; i < MAX_RANGES; i++)
		settings->ranges[i] = i < ranges->ranges->len
					      ? range_at(ranges, i)
					      : (struct code_range){ .start = INT64_MAX };
	qsort(settings->ranges, MAX_RANGES, sizeof(*settings->ranges), compare_starts);
	settings->ranges_id = ranges->id;
	memcpy(settings->trampoline_rules, ranges->trampoline_rules,
	       sizeof(ranges->trampoline_rules));
}

bool code_ranges_have(const struct code_ranges *ranges, uint64_t address, struct code_range like)
{
	for (unsigned i = 0; i < ranges->ranges->len; i++) {
		struct code_range range = range_at(ranges, i);

		if (address - range.start < range.size)
			return range.table == like.table && range.bias == like.bias;
	}
	return false;
}

bool code_ranges_remove(struct code_ranges *ranges, struct span span)
{
	unsigned before = ranges->ranges->len;

	for (unsigned i = before; i--;) {
		struct code_range range = range_at(ranges, i);

		if (range.start < span.end && span.start < range.start + range.size)
			g_array_remove_index(ranges->ranges, i);
	}
	ranges->id += ranges->ranges->len < before;
	return ranges->ranges->len < before;
}

void code_ranges_add(struct code_ranges *ranges, struct span span, struct code_range like)
{
	like.start = span.start;
	like.size = MIN(span.end - span.start, UINT32_MAX);
	code_ranges_remove(ranges, span);
	if (ranges->ranges->len == MAX_RANGES)
		g_array_remove_index(ranges->ranges, 0);
	g_array_append_val(ranges->ranges, like);
	ranges->id++;
}

void code_ranges_set_trampoline(struct code_ranges *ranges, unsigned vm, uint16_t rule)
{
	ranges->id += ranges->trampoline_rules[vm] != rule;
	ranges->trampoline_rules[vm] = rule;
}
