#include "user/process/unwinder.h"

#include "user/base/clock.h"
#include "user/unwind/host_walk.h"
#include "vmmap/base/range_map.h"

#define SETTLING_TIME SECOND
/* Of guard pages and freed pages, in a heap of generated code. */
#define MAX_HOLE_SIZE (1024 * 1024)

void unwinder_init(struct unwinder *unwinder, struct rule_store *store, struct sites *sites)
{
	*unwinder = (struct unwinder){
		.store = store,
		.sites = sites,
		.ranges = g_array_new(FALSE, FALSE, sizeof(struct code_range)),
	};
}

void unwinder_clear(struct unwinder *unwinder)
{
	g_array_unref(unwinder->ranges);
}

static int compare_starts(const void *left, const void *right)
{
	const struct code_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

void unwinder_fill_settings(const struct unwinder *unwinder, struct process_settings *settings)
{
	for (unsigned i = 0; i < MAX_RANGES; i++)
		settings->ranges[i] =
			i < unwinder->ranges->len
				? g_array_index(unwinder->ranges, struct code_range, i)
				: (struct code_range){ .start = INT64_MAX };
	qsort(settings->ranges, MAX_RANGES, sizeof(*settings->ranges), compare_starts);
	settings->ranges_id = unwinder->ranges_id;
	settings->trampoline_rule = unwinder->trampoline_rule;
}

void unwinder_set_vm(struct unwinder *unwinder, const struct vm *vm)
{
	unwinder->vm = vm;
	g_array_set_size(unwinder->ranges, 0);
}

static bool remove_ranges(struct unwinder *unwinder, struct span span)
{
	unsigned before = unwinder->ranges->len;

	for (unsigned i = before; i--;) {
		const struct code_range *range =
			&g_array_index(unwinder->ranges, struct code_range, i);

		if (range->start < span.end && span.start < range->start + range->size)
			g_array_remove_index(unwinder->ranges, i);
	}
	return unwinder->ranges->len < before;
}

bool unwinder_forget(struct unwinder *unwinder, struct span span)
{
	if (!remove_ranges(unwinder, span))
		return false;
	span_widen(&unwinder->stale, span);
	unwinder->stale_id = unwinder->ranges_id++;
	return true;
}

static void teach_range(struct unwinder *unwinder, const struct mapping *mapping, struct span span,
			uint32_t file, uint64_t bias_or_rule)
{
	struct code_range range = {
		span.start, MIN(span.end - span.start, UINT32_MAX), file, { bias_or_rule }
	};

	/* The tick program cannot see a library change, so while they do, it must keep asking. */
	if (mapping->replaces_file &&
	    (uint64_t)clock_now(CLOCK_MONOTONIC) < mapping->report.time + SETTLING_TIME)
		return;
	for (unsigned i = 0; i < unwinder->ranges->len; i++) {
		if (!memcmp(&g_array_index(unwinder->ranges, struct code_range, i), &range,
			    sizeof(range)))
			return;
	}
	remove_ranges(unwinder, span);
	if (unwinder->ranges->len == MAX_RANGES)
		g_array_remove_index(unwinder->ranges, 0);
	g_array_append_val(unwinder->ranges, range);
	unwinder->ranges_id++;
}

static struct unwind_rule learn_trampoline(struct unwinder *unwinder, uint64_t return_address)
{
	const struct vm_adapter *adapter = unwinder->vm->adapter;
	struct unwind_rule rule = adapter->trampoline_rule
					  ? adapter->trampoline_rule(unwinder->vm, return_address)
					  : (struct unwind_rule){ RULE_FRAME_POINTER };
	uint16_t id = rule_store_id(unwinder->store, &rule);

	unwinder->ranges_id += id != unwinder->trampoline_rule;
	unwinder->trampoline_rule = id;
	return rule;
}

/* A JIT may have hundreds of mappings, which would not fit the tick program's table one by one. */
static struct span heap_around(const struct range_map *mappings, struct span span)
{
	struct span heap = { 0 };

	for (const struct range *r = range_map_next(mappings, 0); r;
	     r = range_map_next(mappings, r->span.end)) {
		bool is_anonymous = !*((const struct mapping *)r->value)->report.path;
		bool adjoins =
			is_anonymous && heap.end && r->span.start - heap.end <= MAX_HOLE_SIZE;

		if (!adjoins && span_contains(heap, span.start))
			break;
		heap = adjoins	      ? (struct span){ heap.start, r->span.end }
		       : is_anonymous ? r->span
				      : (struct span){ 0 };
	}
	return span_contains(heap, span.start) ? heap : span;
}

/* The side of `managed` that `address` is on, or what the two spans share. */
static struct span part_around(struct span whole, struct span managed, uint64_t address)
{
	if (span_contains(managed, address))
		return (struct span){ MAX(whole.start, managed.start),
				      MIN(whole.end, managed.end) };
	if (address < managed.start)
		return (struct span){ whole.start, MIN(whole.end, managed.start) };
	return (struct span){ MAX(whole.start, managed.end), whole.end };
}

static struct unwind_rule adapter_rule(const struct unwinder *unwinder, uint64_t address,
				       bool is_in_call)
{
	const struct vm *vm = unwinder->sites->vm; /* attached or not */

	return vm && vm->adapter->generated_rule
		       ? vm->adapter->generated_rule(vm, address, is_in_call)
		       : (struct unwind_rule){ RULE_MISSING };
}

static struct unwind_rule find_rule(void *context, __u64 address, const struct walk_state *state)
{
	struct unwinder *unwinder = context;
	const struct site *site = sites_at(unwinder->sites, address); /* loads the file's names */
	const struct range_map *mappings = unwinder->sites->live->space->mappings;
	const struct range *mapped = range_map_next(mappings, address);

	if (!site || !mapped || !span_contains(mapped->span, address))
		return (struct unwind_rule){ .kind = site ? RULE_FRAME_POINTER : RULE_NOT_CODE };

	const struct mapping *mapping = mapped->value;
	struct span managed = unwinder->vm && unwinder->vm->descriptor.entries.test
				      ? sites_managed_code(unwinder->sites, address)
				      : (struct span){ 0 };
	struct span span = part_around(mapped->span, managed, address);

	if (span_contains(managed, address)) {
		struct unwind_rule rule = { RULE_MANAGED };

		teach_range(unwinder, mapping, heap_around(mappings, span), 0,
			    rule_store_id(unwinder->store, &rule));
		return state->is_behind_entry_frame ? learn_trampoline(unwinder, address + 1)
						    : rule;
	}
	if (mapping->code.binary) {
		struct file_rules *file = file_rules_of(mapping->code.binary);

		teach_range(unwinder, mapping, span, file_rules_id(file), mapping->bias);
		return rule_store_find(unwinder->store, file, address - mapping->bias);
	}

	struct unwind_rule rule = adapter_rule(unwinder, address, true);
	bool is_adapter_s = rule.kind != RULE_MISSING;

	/* Generated code keeps frame pointers, by custom. A file that cannot be read may not. */
	if (!is_adapter_s)
		rule = (struct unwind_rule){ RULE_FRAME_POINTER,
					     mapping->open_error ? IS_GUESS : 0 };
	teach_range(unwinder, mapping, span, 0, rule_store_id(unwinder->store, &rule));
	return is_adapter_s && state->pc_is_exact ? adapter_rule(unwinder, address, false) : rule;
}

/* The frame in the stale span is right, as its callee's rule found it. Those above may not be. */
static void cut_at_stale_rules(const struct unwinder *unwinder, struct tick *tick)
{
	uint32_t kept = 0;

	if (!tick->record->ranges_id || tick->record->ranges_id > unwinder->stale_id)
		return;
	for (uint64_t address = tick->record->user_pc; !span_contains(unwinder->stale, address);
	     kept++) {
		if (kept == tick->walked.count)
			return;
		address = tick->walked.at[kept] & WALK_ADDRESS_MASK;
	}
	tick->walked.count = kept;
	tick->walk_end = WALK_STALE;
}

bool unwinder_finish(struct unwinder *unwinder, struct tick *tick)
{
	static __u64 frames[MAX_WALKED_FRAMES];
	static struct walk_state state;
	static const struct vm_descriptor no_vm;
	struct walk_vm vm = { unwinder->vm ? &unwinder->vm->descriptor : &no_vm, tick->interpreted,
			      tick->record->interpreted_frames };
	uint32_t before = unwinder->ranges_id;

	cut_at_stale_rules(unwinder, tick);
	if (tick->walk_end != WALK_WANTS_RULE)
		return false;
	memcpy(frames, tick->walked.at, tick->walked.count * sizeof(*frames));
	state = host_walk(tick->copy, vm, (struct rule_source){ find_rule, unwinder }, frames);
	tick->walked = (struct addresses){ frames, state.count };
	tick->walk_end = state.end;
	tick->stack_top = state.stack_top;
	return unwinder->ranges_id != before;
}
