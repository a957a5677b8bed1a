/*
 * A tick finds a thread in one of four places, and each has its own account of the stack:
 *
 *   outside the VM        the stackmap's chain
 *   in managed code       the pc, the callers that a frameless function hides, then the walk
 *   beyond an exit frame  the stackmap's chain down to managed code, the tag, then the walk
 *   native, no exit frame the walk alone: a VM's helper thread, or a leaf call from managed code
 *
 * A chain is believed only while its addresses are code. Where frames are known to be missing, a
 * mark stands in for them.
 */
#include "user/merge/user_frames.h"

struct merge {
	struct stack_builder *stack;
	struct sites *sites;
	const struct tick *tick;
	const struct sample_record *record;
	struct site *leaf; /* NULL if the pc is in no known code */
	struct vm_activity activity;
};

/* A return address may be the first byte of the next function, so the call is what is named. */
static struct site *caller_at(const struct merge *merge, uint64_t return_address)
{
	return sites_at(merge->sites, return_address - 1);
}

static bool returns_to_managed(const struct merge *merge, uint64_t address)
{
	const struct site *site = caller_at(merge, address);

	return site && site->is_managed;
}

static struct addresses skip(struct addresses chain, uint32_t count)
{
	count = MIN(count, chain.count);
	return (struct addresses){ chain.at + count, chain.count - count, chain.hit_limit };
}

static void push_leaf(const struct merge *merge)
{
	if (merge->leaf)
		stack_push(merge->stack, merge->leaf->frame);
	else
		stack_push_named(merge->stack, FRAME_NATIVE, UNKNOWN_FRAME);
}

/* Returns what is left of the chain. */
static struct addresses push_native_callers(const struct merge *merge, struct addresses chain)
{
	for (; chain.count; chain = skip(chain, 1)) {
		const struct site *site = caller_at(merge, chain.at[0]);

		if (!site || site->is_managed)
			break;
		stack_push(merge->stack, site->frame);
	}
	return chain;
}

/* Pushes the rest of a chain, and truncates the stack unless the chain is whole. */
static void push_callers(const struct merge *merge, struct addresses chain, bool ends_at_root)
{
	for (uint32_t i = 0; i < chain.count; i++) {
		const struct site *site = caller_at(merge, chain.at[i]);

		if (chain.at[i] == WALK_GAP) {
			stack_push_flaw(merge->stack, FLAW_CALLBACK_GAP);
		} else if (site) {
			stack_push(merge->stack, site->frame);
		} else {
			stack_truncate(merge->stack, FLAW_BROKEN_CHAIN);
			return;
		}
	}
	if (chain.hit_limit)
		stack_truncate(merge->stack, FLAW_TOO_DEEP);
	else if (!ends_at_root)
		stack_truncate(merge->stack, FLAW_BROKEN_CHAIN);
}

static void push_managed_callers(const struct merge *merge, struct addresses walked)
{
	push_callers(merge, walked, merge->record->walk_end == WALK_AT_ROOT);
}

/* Nothing marks a native root, but a pc with no caller at all is surely not one. */
static void push_native_stack(const struct merge *merge, struct addresses callers)
{
	push_leaf(merge);
	push_callers(merge, callers, callers.count > 0);
}

static struct addresses stackmap_callers(const struct merge *merge)
{
	return skip(merge->tick->user, 1);
}

static void push_tag(const struct merge *merge)
{
	struct stack_builder *stack = merge->stack;

	if (merge->activity.kind == VM_RUNS_ENTRY) {
		stack->labels.vm_entry = sites_entry_name(merge->sites, &merge->activity);
		stack_push_tag(stack, stack->labels.vm_entry);
	}
	if (merge->activity.kind != VM_RUNS_MANAGED_CODE)
		stack_push_tag(stack, merge->activity.tag);
	stack->labels.vm_tag = profile_text(stack->profile, merge->activity.tag);
}

/* A thread in managed code may still, or already, carry the tag of a call. */
static void label_as_managed(const struct merge *merge)
{
	merge->stack->labels.vm_tag =
		profile_text(merge->stack->profile, merge->sites->vm->managed_tag);
}

/*
 * The frame pointer skips the caller of a function that has no frame. Above such a function's
 * stack pointer lie only the registers it saved and then its return address, so nothing is stale.
 */
static void push_hidden_callers(const struct merge *merge)
{
	const struct sample_record *record = merge->record;
	enum vm_frame state = sites_frame_state(merge->sites, merge->leaf);

	if (state == VM_FRAME_UNKNOWN && returns_to_managed(merge, record->stack_top[0]))
		stack_push_flaw(merge->stack, FLAW_CALLER_GAP);

	for (size_t word = 0; state == VM_FRAME_ABSENT; word++) {
		if (word == STACK_TOP_WORDS ||
		    record->user_sp + word * sizeof(__u64) == record->user_fp) {
			stack_push_flaw(merge->stack, FLAW_CALLER_GAP);
			return;
		}
		if (!returns_to_managed(merge, record->stack_top[word]))
			continue;

		struct site *caller = caller_at(merge, record->stack_top[word]);

		stack_push(merge->stack, caller->frame);
		state = sites_frame_state(merge->sites, caller);
	}
}

static void push_managed_stack(const struct merge *merge)
{
	push_leaf(merge);
	push_hidden_callers(merge);
	push_managed_callers(merge, merge->tick->walked);
	label_as_managed(merge);
}

/* The chain meets the walk either at once or after the stub that made the exit frame. */
static bool meets_walk(const struct merge *merge, struct addresses rest)
{
	struct addresses walked = merge->tick->walked;

	if (rest.count > 1 && returns_to_managed(merge, rest.at[0]) && walked.count &&
	    rest.at[1] == walked.at[0])
		return true;
	return rest.count && walked.count && rest.at[0] == walked.at[0];
}

static void push_exited_stack(const struct merge *merge)
{
	const struct sample_record *record = merge->record;
	struct addresses walked = merge->tick->walked;

	if (merge->leaf && merge->leaf->is_managed && record->user_fp == record->exit_fp) {
		/* About to call out, or just back. An FFI call's exit frame returns to its maker.
		 */
		const struct site *caller = walked.count ? caller_at(merge, walked.at[0]) : NULL;

		if (!caller || caller->function.start != merge->leaf->function.start)
			push_leaf(merge);
		label_as_managed(merge);
	} else {
		push_leaf(merge);
		if (!meets_walk(merge, push_native_callers(merge, stackmap_callers(merge))))
			stack_push_flaw(merge->stack, FLAW_NATIVE_GAP);
		push_tag(merge);
	}
	push_managed_callers(merge, walked);
}

static bool is_leaf_call_return(const struct merge *merge, uint64_t address)
{
	const struct vm *vm = merge->sites->vm;

	return returns_to_managed(merge, address) && vm->adapter->is_leaf_call_return(vm, address);
}

/* Managed code called native code and left no exit frame, so the chain has a flaw at the seam. */
static void push_leaf_call_stack(const struct merge *merge)
{
	uint64_t top = merge->record->stack_top[0], caller = 0;

	push_leaf(merge);

	struct addresses rest = push_native_callers(merge, merge->tick->walked);

	if (merge->activity.kind == VM_RUNS_ENTRY) {
		if (rest.count && is_leaf_call_return(merge, rest.at[0])) {
			caller = rest.at[0];
			rest = skip(rest, 1);
		} else if (is_leaf_call_return(merge, top)) {
			caller = top;
		}
		rest = skip(rest, 1); /* the junk */
	}
	push_tag(merge);
	if (caller)
		stack_push(merge->stack, caller_at(merge, caller)->frame);
	else if (rest.count)
		stack_push_flaw(merge->stack, FLAW_CALLER_GAP);
	push_managed_callers(merge, rest);
}

static void push_vm_stack(const struct merge *merge)
{
	if (merge->record->exit_fp) {
		push_exited_stack(merge);
	} else if (merge->leaf && merge->leaf->is_managed) {
		push_managed_stack(merge);
	} else if (merge->activity.kind != VM_WORKS) {
		push_leaf_call_stack(merge);
	} else {
		push_native_stack(merge, merge->tick->walked);
		push_tag(merge);
	}
}

static bool decode_tag(struct merge *merge, struct process *process)
{
	const struct sample_record *record = merge->record;
	const struct vm *vm = process->probe.vm;

	/* After exec, a few ticks are read with the descriptor of the program before. */
	if (!vm || !record->vm_id || record->vm_id != process->probe.id)
		return false;

	bool decoded = record->walk_end != WALK_NOT_TAKEN &&
		       vm->adapter->decode_tag(vm, record->tag, record->exit_fp, &merge->activity);

	if (record->walk_end == WALK_AT_ROOT || (merge->leaf && merge->leaf->is_managed))
		process_weigh_descriptor(process, decoded && record->walk_end != WALK_CHAIN_ENDED);
	return decoded;
}

void push_user_frames(struct stack_builder *stack, struct process *process, const struct tick *tick)
{
	const struct sample_record *record = tick->record;
	struct merge merge = {
		.stack = stack,
		.sites = &process->sites,
		.tick = tick,
		.record = record,
		.leaf = sites_at(&process->sites, record->user_pc),
	};

	if (process->probe.vm)
		stack->labels.vm = profile_text(stack->profile, process->probe.vm->adapter->name);

	if (decode_tag(&merge, process)) {
		push_vm_stack(&merge);
	} else if (record->walk_end != WALK_NOT_TAKEN && !record->exit_fp) {
		push_native_stack(&merge, tick->walked);
	} else {
		if (!tick->user.count)
			stack_truncate(stack, FLAW_STACK_UNAVAILABLE);
		push_native_stack(&merge, stackmap_callers(&merge));
	}
}
