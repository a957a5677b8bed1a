/*
 * The walk gives addresses, with marks where it crossed into managed code or skipped frames. This
 * names them, puts the tag where managed code was left, and corrects the two ways in which a chain
 * of frame pointers misleads: it hides the caller of a function that has no frame, and shows a junk
 * caller for one that has pushed a second.
 *
 * An address is believed only if it is code that a call returns to.
 */
#include "user/merge/user_frames.h"

#include "user/merge/interpreted.h"
#include "user/merge/site_code.h"

struct merge {
	struct stack_builder *stack;
	struct sites *sites;
	const struct sample_record *record;
	const struct vm *vm; /* if the thread is one of its own, with a tag that makes sense */
	struct vm_activity activity;
	struct site *leaf;	  /* NULL if the pc is in no known code */
	bool leaf_is_interpreter; /* and the frames that it runs stand for it */

	struct addresses callers; /* those not yet pushed */
	enum walk_end end;
	const __u64 *stack_top;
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

	return site && site->is_managed;
}

static bool is_at_boundary(const struct merge *merge)
{
	return next_word(merge) == WALK_EXIT || is_interpreted(next_word(merge));
}

/* A thread's or coroutine's first frame is often forged, so the root is taken on trust. */
static bool is_believable(const struct merge *merge, uint64_t word, struct site *site)
{
	bool is_root = merge->callers.count == 1 && merge->end == WALK_AT_ROOT;

	return site && ((word & WALK_EXACT) || is_root || site_ends_call(merge->sites, site));
}

/* Returns false, and pushes nothing, if the word is not to be believed. */
static bool push_next(struct merge *merge)
{
	uint64_t word = next_word(merge);
	struct site *site = site_of(merge, word);

	if (is_interpreted(word))
		stack_push(merge->stack, (frame_id)word);
	else if (word == WALK_GAP)
		stack_push_flaw(merge->stack, FLAW_NATIVE_GAP);
	else if (word == WALK_UNPLACED)
		stack_push_flaw(merge->stack, FLAW_UNPLACED);
	else if (word == WALK_GUESS)
		stack_push_flaw(merge->stack, FLAW_CALLER_GAP);
	else if (is_believable(merge, word, site))
		stack_push(merge->stack, site->frame);
	else if (word != WALK_EXIT)
		return false;
	skip_word(merge);
	return true;
}

/* Gives up on the native frames at hand. */
static void skip_to_boundary(struct merge *merge)
{
	while (merge->callers.count && !is_at_boundary(merge))
		skip_word(merge);
	if (merge->callers.count)
		stack_push_flaw(merge->stack, FLAW_NATIVE_GAP);
	else
		stack_truncate(merge->stack, FLAW_BROKEN_CHAIN);
}

static void push_rest(struct merge *merge)
{
	while (merge->callers.count) {
		if (!push_next(merge))
			skip_to_boundary(merge);
	}
	if (merge->end != WALK_AT_ROOT)
		stack_truncate(merge->stack, flaw_of_end[merge->end]);
}

static void push_leaf(const struct merge *merge)
{
	if (merge->leaf_is_interpreter)
		return;
	if (merge->leaf)
		stack_push(merge->stack, merge->leaf->frame);
	else
		stack_push_named(merge->stack, FRAME_NATIVE, UNKNOWN_FRAME);
}

static void label_tag(const struct merge *merge, const char *tag)
{
	stack_label(merge->stack, "vm_tag", tag);
}

static void add_to_run(const struct merge *merge, const struct site *site,
		       struct vm_native_run *run)
{
	bool has_name = site->function.end && site->frame != NO_FRAME;

	run->frames[run->count].address = site->address;
	run->frames[run->count++].name =
		has_name ? profile_frame_at(merge->stack->profile, site->frame)->name : NULL;
}

/* `native` holds the words between the leaf and managed code. */
static struct vm_native_run native_run(const struct merge *merge, struct addresses native)
{
	struct vm_native_run run = { 0 };

	for (; native.count && run.count < G_N_ELEMENTS(run.frames); native.count--) {
		const struct site *site = site_of(merge, native.at[native.count - 1]);

		if (!site)
			return run;
		add_to_run(merge, site, &run);
	}
	run.reaches_leaf = merge->leaf && run.count < G_N_ELEMENTS(run.frames);
	if (run.reaches_leaf && !merge->leaf_is_interpreter && !merge->leaf->is_managed)
		add_to_run(merge, merge->leaf, &run);
	return run;
}

static void push_tag(struct merge *merge, struct vm_native_run run)
{
	struct vm_activity *activity = &merge->activity;
	struct stack_builder *stack = merge->stack;

	if (merge->vm->adapter->refine)
		merge->vm->adapter->refine(merge->vm, &run, activity);

	const char *entry = activity->kind == VM_RUNS_ENTRY && activity->entry_address
				    ? sites_entry_name(merge->sites, activity)
				    : NULL;

	stack_label(stack, "vm_entry", entry);
	if (entry)
		stack_push_tag(stack, entry);
	if (activity->kind != VM_RUNS_MANAGED_CODE)
		stack_push_tag(stack, activity->tag);
	label_tag(merge, activity->tag);
}

/* Without entry frames, it may be native code that calls generated code. */
static struct site *caller_on_stack(const struct merge *merge, size_t index)
{
	struct site *site = site_of(merge, merge->stack_top[index] & WALK_ADDRESS_MASK);

	if (!site || site->is_managed)
		return site && site_ends_live_call(merge->sites, site) ? site : NULL;
	return !index && !(merge->vm && merge->vm->descriptor.entries.test) &&
			       site_ends_call(merge->sites, site)
		       ? site
		       : NULL;
}

/*
 * Above the stack pointer of a function with no frame lie only the registers that it saved and then
 * its return address, so the first word there that follows a call is its caller's.
 */
static void push_hidden_callers(const struct merge *merge, size_t words)
{
	for (size_t word = 0; word < MIN(words, STACK_TOP_WORDS); word++) {
		struct site *caller = caller_on_stack(merge, word);

		if (!caller)
			continue;
		stack_push(merge->stack, caller->frame);
		if (!caller->is_managed ||
		    site_frame_state(merge->sites, caller, true) != VM_FRAME_ABSENT)
			return;
	}
	stack_push_flaw(merge->stack, FLAW_CALLER_GAP);
}

/* A function with no frame may call a helper that has one, such as a write barrier. */
static void push_frameless_caller(struct merge *merge)
{
	struct site *caller = site_of(merge, next_word(merge));

	if (caller && caller->is_managed &&
	    site_frame_state(merge->sites, caller, true) == VM_FRAME_ABSENT && push_next(merge))
		stack_push_flaw(merge->stack, FLAW_CALLER_GAP);
}

static void push_managed_leaf(struct merge *merge)
{
	const struct vm *vm = merge->sites->vm;
	size_t words_below_fp = (merge->record->user_fp - merge->record->user_sp) / sizeof(__u64);
	bool was_by_rule = vm && vm->adapter->generated_rule && merge->is_unwound;
	enum vm_frame state =
		was_by_rule ? VM_FRAME_SET_UP : site_frame_state(merge->sites, merge->leaf, false);

	push_leaf(merge);
	if (state == VM_FRAME_ABSENT || (state == VM_FRAME_IN_DOUBT && caller_on_stack(merge, 0)))
		push_hidden_callers(merge, HAS_LINK_REGISTER ? 1 : words_below_fp);
	else if (state == VM_FRAME_UNKNOWN && caller_on_stack(merge, 0))
		stack_push_flaw(merge->stack, FLAW_CALLER_GAP);
	else if (state == VM_FRAME_DOUBLED)
		skip_word(merge);
	else if (!was_by_rule && !(vm && vm->adapter->frame_at))
		push_frameless_caller(merge);
	/* It may still, or already, carry the tag of a call. */
	if (merge->vm)
		label_tag(merge, merge->vm->managed_tag);
}

/* About to call out, or just back. An FFI call's exit frame returns to its own function. */
static void push_leaf_at_exit_frame(struct merge *merge)
{
	while (next_word(merge) == WALK_EXIT || next_word(merge) == WALK_GAP)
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
	bool leaves_junk =
		merge->activity.kind == VM_RUNS_ENTRY && merge->vm->adapter->is_leaf_call_return;
	bool left_junk = leaves_junk && merge->vm->adapter->is_leaf_call_return(merge->vm, word);

	if (!left_junk) {
		/* By frame pointers, this is junk or else the caller's caller. */
		if (merge->is_unwound)
			return;
		if (leaves_junk)
			skip_word(merge);
		stack_push_flaw(merge->stack, FLAW_CALLER_GAP);
		return;
	}
	push_next(merge);
	skip_word(merge);
	/* If the junk's record was its only one, as in a write barrier, its caller is hidden. */
	if (!site || site_frame_state(merge->sites, site, true) != VM_FRAME_SET_UP)
		return;
	if (merge->is_unwound)
		push_hidden_callers(merge, STACK_TOP_WORDS);
	else
		stack_push_flaw(merge->stack, FLAW_CALLER_GAP);
}

static void push_native_leaf(struct merge *merge)
{
	struct addresses native = { merge->callers.at };
	bool has_exit_frame = merge->record->vm.exit_fp, is_cut = false;

	push_leaf(merge);
	while (merge->callers.count && !is_at_boundary(merge) &&
	       (has_exit_frame || !is_managed(merge, next_word(merge)))) {
		if (push_next(merge))
			continue;
		if (!has_exit_frame && merge->activity.kind != VM_WORKS)
			break;
		skip_to_boundary(merge);
		is_cut = true;
	}
	native.count = merge->callers.at - native.at;
	push_tag(merge, is_cut ? (struct vm_native_run){ 0 } : native_run(merge, native));
	if (!has_exit_frame && merge->callers.count && !is_at_boundary(merge))
		push_leaf_caller(merge);
}

static void push_innermost_frames(struct merge *merge)
{
	const struct sample_record *record = merge->record;
	bool in_managed_code = merge->leaf && merge->leaf->is_managed;

	if (in_managed_code && !record->is_32_bit && (!merge->vm || !record->vm.exit_fp))
		push_managed_leaf(merge);
	else if (!merge->vm)
		push_leaf(merge);
	else if (in_managed_code &&
		 (record->user_fp == record->vm.exit_fp || record->user_sp > record->vm.exit_fp))
		push_leaf_at_exit_frame(merge);
	else
		push_native_leaf(merge);
}

static void decode_tag(struct merge *merge, struct process *process)
{
	const struct sample_record *record = merge->record;
	struct vm *vm = process->probe.vm;

	if (!vm || !record->vm_id || record->vm_id != process->probe.id)
		return;
	if (record->is_vm_thread && vm->adapter->decode(vm, &record->vm, &merge->activity))
		merge->vm = vm;
	if (record->vm.exit_fp || record->interpreted_frames ||
	    (merge->leaf && merge->leaf->is_managed))
		process_weigh_descriptor(process, merge->vm && (merge->end == WALK_AT_ROOT ||
								merge->end == WALK_TOO_DEEP));
}

void push_user_frames(struct stack_builder *stack, struct process *process, struct tick *tick)
{
	struct merge merge = {
		.stack = stack,
		.sites = &process->sites,
		.record = tick->record,
		.leaf = sites_at(&process->sites, tick->record->user_pc),
		.end = tick->walk_end,
		.stack_top = tick->stack_top,
		.is_unwound = tick->is_unwound,
	};

	if (tick->record->is_32_bit)
		stack_truncate(stack, FLAW_32_BITS);
	decode_tag(&merge, process);
	merge.leaf_is_interpreter = weave_interpreted_frames(process, tick);
	merge.callers = tick->walked;
	merge.end = tick->walk_end;
	push_innermost_frames(&merge);
	push_rest(&merge);
}
