#include "user/output/summary.h"

#include <inttypes.h>

#include "user/clock.h"

#define MAX_VMS 8
#define TOP_ENTRIES 5
#define TOP_FUNCTIONS 10
#define NO_TAG "(no tag)"

/* Samples counted under a name. Names are the profile's, so their pointers are their identity. */
struct tally {
	const char *name;
	uint64_t self, total;
	const struct stack *last_counted;
};

static GHashTable *tallies_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

/* A recursive function's total counts each stack once. */
static void count(GHashTable *tallies, const char *name, const struct stack *stack, bool is_self)
{
	struct tally *tally = g_hash_table_lookup(tallies, name);

	if (!tally) {
		tally = g_new0(struct tally, 1);
		tally->name = name;
		g_hash_table_insert(tallies, (void *)name, tally);
	}
	tally->self += is_self ? stack->count : 0;
	tally->total += tally->last_counted == stack ? 0 : stack->count;
	tally->last_counted = stack;
}

static int compare_tallies(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	return a->self != b->self ? (a->self < b->self ? 1 : -1) : g_strcmp0(a->name, b->name);
}

static GList *largest_first(GHashTable *tallies)
{
	return g_list_sort(g_hash_table_get_values(tallies), compare_tallies);
}

static double percent(const struct profile *profile, uint64_t samples)
{
	return 100.0 * (double)samples / (double)profile->total;
}

static void write_entries(const struct profile *profile, const char *tag, FILE *out)
{
	g_autoptr(GHashTable) entries = tallies_new();

	for (unsigned i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = profile->stacks->pdata[i];

		if (stack->labels.vm_tag == tag && stack->labels.vm_entry)
			count(entries, stack->labels.vm_entry, stack, true);
	}

	g_autoptr(GList) sorted = largest_first(entries);
	int shown = 0;

	for (const GList *item = sorted; item && shown++ < TOP_ENTRIES; item = item->next) {
		const struct tally *entry = item->data;

		fprintf(out, "          %5.1f%%  %s\n", percent(profile, entry->self), entry->name);
	}
}

static void write_tags(const struct profile *profile, FILE *out)
{
	g_autoptr(GHashTable) tags = tallies_new();

	for (unsigned i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = profile->stacks->pdata[i];

		count(tags, stack->labels.vm_tag, stack, true);
	}

	g_autoptr(GList) sorted = largest_first(tags);

	fputs("\nTime by tag\n", out);
	for (const GList *item = sorted; item; item = item->next) {
		const struct tally *tag = item->data;

		fprintf(out, "  %5.1f%%  %s\n", percent(profile, tag->self), tag->name ?: NO_TAG);
		write_entries(profile, tag->name, out);
	}
}

static void write_functions(const struct profile *profile, FILE *out)
{
	g_autoptr(GHashTable) functions = tallies_new();

	for (unsigned i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = profile->stacks->pdata[i];

		for (uint32_t depth = 0; depth < stack->depth; depth++) {
			const struct frame *frame = profile_frame_at(profile, stack->frames[depth]);

			if (frame->kind != FRAME_PROCESS)
				count(functions, frame->name, stack, depth + 1 == stack->depth);
		}
	}

	g_autoptr(GList) sorted = largest_first(functions);
	int shown = 0;

	fputs("\nTop functions\n    self   total\n", out);
	for (const GList *item = sorted; item && shown++ < TOP_FUNCTIONS; item = item->next) {
		const struct tally *function = item->data;

		if (function->self)
			fprintf(out, "  %5.1f%%  %5.1f%%  %s\n", percent(profile, function->self),
				percent(profile, function->total), function->name);
	}
}

bool write_flaws(const struct profile *profile, FILE *out)
{
	bool any = false;

	for (int flaw = 0; flaw < FLAW_COUNT; flaw++) {
		uint64_t samples = profile->flawed[flaw];

		if (samples)
			fprintf(out, "  %5.1f%%  %" PRIu64 " %s: %s\n", percent(profile, samples),
				samples, flaw_descriptions[flaw].mark,
				flaw_descriptions[flaw].reason);
		any |= samples > 0;
	}
	return any;
}

static void write_quality(const struct profile *profile, FILE *out)
{
	fputs("\nLost and cut samples\n", out);
	if (!write_flaws(profile, out))
		fputs("  none\n", out);
	if (profile->finished_by_loader)
		fprintf(out,
			"\n%" PRIu64 " samples met new code, and were unwound in user space.\n",
			profile->finished_by_loader);
}

void write_summary(const struct profile *profile, FILE *out)
{
	fprintf(out, "%" PRIu64 " samples in %.1f s at %.0f Hz\n", profile->total,
		(double)profile->duration / SECOND, SECOND / (double)profile->period);
	for (unsigned i = 0; i < MIN(profile->vms->len, MAX_VMS + 1); i++)
		fprintf(out, "VM: %s\n",
			i < MAX_VMS ? (const char *)profile->vms->pdata[i] : "and more");
	if (!profile->vms->len)
		fputs("VM: none\n", out);

	if (profile->total) {
		if (profile->vms->len)
			write_tags(profile, out);
		write_functions(profile, out);
		write_quality(profile, out);
	}
	fputs("\n", out);
	for (unsigned i = 0; i < profile->notes->len; i++)
		fprintf(out, "%s\n", (const char *)profile->notes->pdata[i]);
}
