/*
 * The walk gives addresses, with marks where it crossed into managed code or skipped frames. This
 * names them, puts the tag where managed code was left, and corrects the two ways in which a chain
 * of frame pointers misleads: it hides the caller of a function that has no frame, and shows a junk
 * caller for one that has pushed a second.
 *
 * An address is believed only if it is code that a call returns to.
 */
#include "user/merge/user_frames.h"

/* How far below the tag the real entry may be, when the tag is only a go-between. */
#define MAX_GO_BETWEENS 4

struct merge {
	struct stack_builder *stack;
	struct sites *sites;
	const struct sample_record *record;
	const struct vm *vm; /* if the thread is one of its own, with a tag that makes sense */
	struct vm_activity activity;
	struct site *leaf; /* NULL if the pc is in no known code */

	struct addresses callers; /* those not yet pushed */
	enum walk_end end;
	bool is_unwound; /* by rules, so that no native frame is skipped unmarked */
};

static const enum flaw flaw_of_end[] = {
	[WALK_NOT_TAKEN] = FLAW_STACK_UNAVAILABLE, [WALK_NO_RULE] = FLAW_NO_RULE,
	[WALK_BROKEN] = FLAW_BROKEN_CHAIN,	   [WALK_UNREADABLE] = FLAW_UNREADABLE,
	[WALK_TOO_DEEP] = FLAW_TOO_DEEP,	   [WALK_PAST_COPY] = FLAW_PAST_COPY,
	[WALK_STALE] = FLAW_STALE_RULES,
};

static uint64_t next_word(const struct merge *merge)
{
	return merge->callers.count ? merge->callers.at[0] : 0;
}

static void skip_word(struct merge *merge)
{
	if (merge->callers.count) {
		merge->callers.at++;
		merge->callers.count--;
	}
}

/* A return address may be the first byte of the next function, so the call is what is named. */
static struct site *site_of(const struct merge *merge, uint64_t word)
{
	if (word & WALK_EXIT)
		return NULL;
	return sites_at(merge->sites, word & WALK_EXACT ? word & WALK_ADDRESS_MASK : word - 1);
}

static bool is_managed(const struct merge *merge, uint64_t word)
{
	const struct site *site = site_of(merge, word);

	return merge->vm && site && site->is_managed;
}

/* A thread's or coroutine's first frame is often forged, so the root is taken on trust. */
static bool is_believable(const struct merge *merge, uint64_t word, struct site *site)
{
	bool is_root = merge->callers.count == 1 && merge->end == WALK_AT_ROOT;

	return site && ((word & WALK_EXACT) || is_root || sites_ends_call(merge->sites, site));
}

/* Returns false, and pushes nothing, if the word is not to be believed. */
static bool push_next(struct merge *merge)
{
	uint64_t word = next_word(merge);
	struct site *site = site_of(merge, word);

	if (word == WALK_GAP)
		stack_push_flaw(merge->stack, FLAW_NATIVE_GAP);
	else if (word == WALK_GUESS)
		stack_push_flaw(merge->stack, FLAW_CALLER_GAP);
	else if (is_believable(merge, word, site))
		stack_push(merge->stack, site->frame);
	else if (word != WALK_EXIT)
		return false;
	skip_word(merge);
	return true;
}

/* Gives up on the native frames at hand. Returns whether an exit frame follows them. */
static bool skip_to_exit_frame(struct merge *merge)
{
	while (merge->callers.count && next_word(merge) != WALK_EXIT)
		skip_word(merge);
	if (merge->callers.count)
		stack_push_flaw(merge->stack, FLAW_NATIVE_GAP);
	else
		stack_truncate(merge->stack, FLAW_BROKEN_CHAIN);
	return merge->callers.count;
}

static void push_rest(struct merge *merge)
{
	while (merge->callers.count) {
		if (!push_next(merge))
			skip_to_exit_frame(merge);
	}
	if (merge->end != WALK_AT_ROOT)
		stack_truncate(merge->stack, flaw_of_end[merge->end]);
}

static void push_leaf(const struct merge *merge)
{
	if (merge->leaf)
		stack_push(merge->stack, merge->leaf->frame);
	else
		stack_push_named(merge->stack, FRAME_NATIVE, UNKNOWN_FRAME);
}

static void label_tag(const struct merge *merge, const char *tag)
{
	merge->stack->labels.vm_tag = profile_text(merge->stack->profile, tag);
}

/* `native` holds the return addresses between the leaf and managed code. */
static void push_tag(struct merge *merge, struct addresses native)
{
	struct vm_activity *activity = &merge->activity;
	struct stack_builder *stack = merge->stack;

	for (uint32_t up = 0; up <= MIN(native.count, MAX_GO_BETWEENS); up++) {
		uint64_t address = up < native.count ? native.at[native.count - 1 - up] - 1
						     : merge->record->user_pc;

		if (activity->kind == VM_RUNS_ENTRY && !activity->entry_name)
			merge->vm->adapter->entry_around(merge->vm, address, activity);
	}
	if (activity->kind == VM_RUNS_ENTRY) {
		stack->labels.vm_entry = sites_entry_name(merge->sites, activity);
		stack_push_tag(stack, stack->labels.vm_entry);
	}
	if (activity->kind != VM_RUNS_MANAGED_CODE)
		stack_push_tag(stack, activity->tag);
	label_tag(merge, activity->tag);
}

/*
 * Above the stack pointer of a function with no frame lie only the registers that it saved and then
 * its return address, so nothing found there is stale.
 */
static void push_hidden_callers(const struct merge *merge, enum vm_frame state)
{
	const struct sample_record *record = merge->record;

	for (size_t word = 0; state == VM_FRAME_ABSENT; word++) {
		if (word == STACK_TOP_WORDS ||
		    record->user_sp + word * sizeof(__u64) == record->user_fp) {
			stack_push_flaw(merge->stack, FLAW_CALLER_GAP);
			return;
		}
		if (!is_managed(merge, record->stack_top[word] & WALK_ADDRESS_MASK))
			continue;

		struct site *caller = site_of(merge, record->stack_top[word] & WALK_ADDRESS_MASK);

		stack_push(merge->stack, caller->frame);
		state = sites_frame_state(merge->sites, caller);
	}
}

static void push_managed_leaf(struct merge *merge)
{
	enum vm_frame state = sites_frame_state(merge->sites, merge->leaf);

	push_leaf(merge);
	if (state == VM_FRAME_DOUBLED)
		skip_word(merge);
	if (state == VM_FRAME_UNKNOWN &&
	    is_managed(merge, merge->record->stack_top[0] & WALK_ADDRESS_MASK))
		stack_push_flaw(merge->stack, FLAW_CALLER_GAP);
	push_hidden_callers(merge, state);
	/* It may still, or already, carry the tag of a call. */
	label_tag(merge, merge->vm->managed_tag);
}

/* About to call out, or just back. An FFI call's exit frame returns to the function that made it.
 */
static void push_leaf_at_exit_frame(struct merge *merge)
{
	while (next_word(merge) & WALK_EXIT)
		skip_word(merge);

	const struct site *caller = site_of(merge, next_word(merge));

	if (!caller || caller->function.start != merge->leaf->function.start)
		push_leaf(merge);
	label_tag(merge, merge->vm->managed_tag);
}

/* Managed code called native code and left no exit frame. */
static void push_leaf_caller(struct merge *merge)
{
	uint64_t word = next_word(merge);
	struct site *site = site_of(merge, word);
	bool left_junk = merge->activity.kind == VM_RUNS_ENTRY &&
			 merge->vm->adapter->is_leaf_call_return(merge->vm, word);

	if (!left_junk) {
		/* By frame pointers, this is junk or else the caller's caller. */
		if (merge->is_unwound)
			return;
		if (merge->activity.kind == VM_RUNS_ENTRY)
			skip_word(merge);
		stack_push_flaw(merge->stack, FLAW_CALLER_GAP);
		return;
	}
	push_next(merge);
	skip_word(merge);
	/* If the junk's record was its only one, as in a write barrier, its caller is hidden. */
	if (site && sites_frame_state(merge->sites, site) == VM_FRAME_SET_UP)
		stack_push_flaw(merge->stack, FLAW_CALLER_GAP);
}

static void push_native_leaf(struct merge *merge)
{
	struct addresses native = { merge->callers.at };
	bool has_exit_frame = merge->record->exit_fp;

	push_leaf(merge);
	while (merge->callers.count && next_word(merge) != WALK_EXIT &&
	       (has_exit_frame || !is_managed(merge, next_word(merge)))) {
		if (push_next(merge))
			native.count++;
		else if (has_exit_frame || merge->activity.kind == VM_WORKS)
			skip_to_exit_frame(merge);
		else
			break;
	}
	push_tag(merge, native);
	if (!has_exit_frame && merge->callers.count)
		push_leaf_caller(merge);
}

static void push_innermost_frames(struct merge *merge)
{
	const struct sample_record *record = merge->record;
	bool in_managed_code = merge->leaf && merge->leaf->is_managed;

	if (!merge->vm)
		push_leaf(merge);
	else if (in_managed_code && !record->exit_fp)
		push_managed_leaf(merge);
	else if (in_managed_code && record->user_fp == record->exit_fp)
		push_leaf_at_exit_frame(merge);
	else
		push_native_leaf(merge);
}

static void decode_tag(struct merge *merge, struct process *process)
{
	const struct sample_record *record = merge->record;
	const struct vm *vm = process->probe.vm;

	if (!vm || !record->vm_id || record->vm_id != process->probe.id)
		return;
	if (record->is_vm_thread &&
	    vm->adapter->decode_tag(vm, record->tag, record->exit_fp, &merge->activity))
		merge->vm = vm;
	if (record->exit_fp || (merge->leaf && merge->leaf->is_managed))
		process_weigh_descriptor(process, merge->vm && (merge->end == WALK_AT_ROOT ||
								merge->end == WALK_TOO_DEEP));
}

void push_user_frames(struct stack_builder *stack, struct process *process, const struct tick *tick)
{
	struct merge merge = {
		.stack = stack,
		.sites = &process->sites,
		.record = tick->record,
		.leaf = sites_at(&process->sites, tick->record->user_pc),
		.callers = tick->walked,
		.end = tick->walk_end,
		.is_unwound = tick->is_unwound,
	};

	if (process->probe.vm)
		stack->labels.vm = profile_text(stack->profile, process->probe.vm->adapter->name);
	decode_tag(&merge, process);
	push_innermost_frames(&merge);
	push_rest(&merge);
}
