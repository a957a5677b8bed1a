/*
 * The stack walker, compiled into the tick program and for the host. The includer defines how to
 * read memory and how to find a rule, and may stop a walk in one and resume it in the other.
 *
 * Native frames are unwound by their rules. Managed frames are a chain of frame pointers, which
 * begins at an exit frame and ends at an entry frame; that links to the exit frame before it. So
 * when native frames cannot be unwound there is often a known place further up, and the walk leaves
 * a gap and goes on from there.
 *
 * A VM that has no entry frames is unwound by rules throughout. The walk then only marks the frames
 * that hold its exit frame and its interpreter's anchors.
 */
#pragma once

#include <stdbool.h>

#include "bpf/record.h"

/* Some steps cross a boundary and add no frame. */
#define MAX_WALK_STEPS (2 * MAX_WALKED_FRAMES + MAX_INTERPRETED_FRAMES)
/* Within a stack frames only rise, which rules out cycles. */
#define MAX_STACK_SWITCHES 4
#define MAX_NATIVE_RUN_SIZE (1024 * 1024)

/* After a frame record, sp is a mere lower bound if the record need not be the top of its frame. */
#define FRAME_REGISTERS (BIT(REGISTER_FP) | (HAS_LINK_REGISTER ? 0 : BIT(REGISTER_SP)))

struct walker {
	struct walk_state *state;
	__u64 *frames;			/* room for MAX_WALKED_FRAMES */
	const struct vm_descriptor *vm; /* all zero without a VM */
	const struct interpreted_frame *interpreted;
	__u32 interpreted_count;
	const void *context; /* the includer's */
};

static bool walk_read(const struct walker *walker, void *into, __u32 size, __u64 address);
/* For a VM's code reached from an entry frame, gives the rule of its callback trampoline. */
static const struct unwind_rule *walk_find_rule(const struct walker *walker, __u64 address);

struct frame_record {
	__u64 caller_fp;
	__u64 return_address;
};

/* The caller has set the registers and the pc. */
static inline void walk_begin(const struct walker *walker, const struct vm_reading *vm)
{
	struct walk_state *state = walker->state;

	state->next_exit_fp = vm->exit_fp;
	state->next_exit_pc = vm->exit_pc;
	state->interpreted_left = walker->interpreted_count;
	state->known_registers = BIT(REGISTER_COUNT) - 1;
	state->pc_is_exact = true;
	state->end = WALK_TOO_DEEP;
}

static inline bool walk_stop(const struct walker *walker, enum walk_end end)
{
	walker->state->end = end;
	return false;
}

static inline bool walk_push(const struct walker *walker, __u64 word)
{
	__u64 index = walker->state->count;

	if (index >= MAX_WALKED_FRAMES)
		return walk_stop(walker, WALK_TOO_DEEP);
	walker->frames[index] = word;
	walker->state->count = index + 1;
	return true;
}

static inline void walk_enter_managed(struct walk_state *state, __u32 native_count)
{
	state->is_in_managed = state->has_met_managed = true;
	state->count_before_managed = native_count;
}

static inline void walk_move_to_exit_frame(struct walk_state *state)
{
	state->registers[REGISTER_FP] = state->registers[REGISTER_SP] = state->next_exit_fp;
	walk_enter_managed(state, state->count);
}

/* Ends the walk, unless it can go on at an exit frame. */
static inline bool walk_fail(const struct walker *walker, enum walk_end end)
{
	struct walk_state *state = walker->state;

	if (!state->next_exit_fp)
		return walk_stop(walker, end);
	if (state->is_in_managed)
		state->count = state->count_before_managed;
	if (!walk_push(walker, WALK_GAP))
		return false;
	walk_move_to_exit_frame(state);
	return true;
}

static inline bool walk_move_up(const struct walker *walker, __u64 sp, __u64 pc)
{
	struct walk_state *state = walker->state;

	state->registers[REGISTER_SP] = sp;
	state->pc = pc & CODE_ADDRESS_MASK;
	state->pc_is_exact = false;
	return walk_push(walker, state->pc & WALK_ADDRESS_MASK);
}

static inline bool walk_read_record(const struct walker *walker, __u64 fp,
				    struct frame_record *record)
{
	return fp % sizeof(__u64) == 0 && walk_read(walker, record, sizeof(*record), fp);
}

static inline bool walk_leave_record(const struct walker *walker, __u64 fp,
				     struct frame_record record)
{
	walker->state->registers[REGISTER_FP] = record.caller_fp;
	walker->state->known_registers = FRAME_REGISTERS;
	return walk_move_up(walker, fp + sizeof(record), record.return_address);
}

static inline bool walk_cross_entry_frame(const struct walker *walker, __u64 fp)
{
	struct walk_state *state = walker->state;
	const struct vm_entry_frames *entries = &walker->vm->entries;
	struct frame_record record = { 0 };
	__u64 link = 0;

	/* While the frame is being built, it has no link yet. */
	if (fp + entries->link >= state->registers[REGISTER_SP] &&
	    !walk_read(walker, &link, sizeof(link), fp + entries->link))
		return walk_stop(walker, WALK_UNREADABLE);
	if (!link && (entries->is_root || state->skips_native))
		return walk_stop(walker, WALK_AT_ROOT);
	if (link && link <= fp)
		return walk_stop(walker, WALK_BROKEN);
	state->next_exit_fp = link;
	state->is_in_managed = false;
	state->is_behind_entry_frame = true;

	if (state->skips_native || !walk_read_record(walker, fp, &record))
		return walk_fail(walker, WALK_UNREADABLE);
	/* A callback builds its entry frame inside a frame of its own, with no return address. */
	if (!record.return_address) {
		fp = record.caller_fp;
		if (!walk_read_record(walker, fp, &record))
			return walk_fail(walker, WALK_UNREADABLE);
	}
	return walk_leave_record(walker, fp, record);
}

/* On its way in and out, a callback runs in the entry frame itself. */
static inline bool walk_is_at_callback_edge(const struct walker *walker, __u64 fp,
					    struct frame_record record)
{
	__u64 link = 0;

	return walker->vm->entries.test == VM_ENTRY_BY_RETURN_ADDRESS && !walker->state->count &&
	       !walker->state->next_exit_fp && !record.return_address &&
	       walk_read(walker, &link, sizeof(link), fp + walker->vm->entries.link) &&
	       link > record.caller_fp && link - fp < MAX_NATIVE_RUN_SIZE;
}

static inline bool walk_tests_as_entry(const struct walker *walker, enum vm_entry_test test,
				       __u64 word)
{
	const struct vm_entry_frames *entries = &walker->vm->entries;

	return entries->test == test && !walker->state->next_exit_fp && word >= entries->start &&
	       word < entries->end;
}

static inline bool walk_has_entry_marker(const struct walker *walker, __u64 fp)
{
	__u64 marker = 0;

	return walker->vm->entries.test == VM_ENTRY_BY_MARKER &&
	       fp > walker->state->registers[REGISTER_SP] &&
	       walk_read(walker, &marker, sizeof(marker), fp - sizeof(marker)) &&
	       walk_tests_as_entry(walker, VM_ENTRY_BY_MARKER, marker);
}

/* Frames since the last native one are stubs, for which the tag will stand. */
static inline bool walk_reach_exit_frame(const struct walker *walker)
{
	struct walk_state *state = walker->state;
	__u64 pc = state->next_exit_pc;

	state->count = state->count_before_managed;
	state->next_exit_fp = state->next_exit_pc = 0;
	return walk_push(walker, WALK_EXIT) && (!pc || walk_push(walker, pc & WALK_ADDRESS_MASK));
}

/* Return addresses are not looked at, as some are junk that only the loader can tell. */
static inline bool walk_step_managed(const struct walker *walker)
{
	struct walk_state *state = walker->state;
	__u64 fp = state->registers[REGISTER_FP];
	struct frame_record record = { 0 };

	if (fp && fp == state->next_exit_fp)
		return walk_reach_exit_frame(walker);
	if (fp < state->registers[REGISTER_SP] || (state->next_exit_fp && fp > state->next_exit_fp))
		return walk_fail(walker, WALK_BROKEN);
	if (!walk_read_record(walker, fp, &record))
		return walk_fail(walker, WALK_UNREADABLE);
	if (walk_is_at_callback_edge(walker, fp, record))
		return walk_push(walker, 0) && walk_cross_entry_frame(walker, fp);
	/* A callback returns to the stub's first byte, so there is no "minus one" here. */
	if (walk_tests_as_entry(walker, VM_ENTRY_BY_RETURN_ADDRESS, record.return_address))
		return walk_cross_entry_frame(walker, record.caller_fp);
	if (walk_has_entry_marker(walker, fp))
		return walk_cross_entry_frame(walker, fp);
	state->is_in_managed = state->skips_native || walker->vm->entries.test;
	return walk_leave_record(walker, fp, record);
}

static inline bool walk_may_move_to(const struct walker *walker, __u64 sp, bool may_switch_stacks)
{
	struct walk_state *state = walker->state;
	__u64 from = state->registers[REGISTER_SP];

	if (sp > from)
		return !state->next_exit_fp || !walker->vm->entries.test ||
		       sp <= state->next_exit_fp + sizeof(struct frame_record);
	return may_switch_stacks && state->stack_switches++ < MAX_STACK_SWITCHES;
}

static inline bool walk_step_frame_pointer(const struct walker *walker, __u8 flags)
{
	struct walk_state *state = walker->state;
	__u64 fp = state->registers[REGISTER_FP], sp = state->registers[REGISTER_SP];
	struct frame_record record = { 0 };

	if ((flags & LEAF_IS_FRAMELESS) && state->pc_is_exact) {
		if (HAS_LINK_REGISTER)
			return walk_move_up(walker, sp, state->registers[REGISTER_LINK]);
		if (!walk_read(walker, &record.return_address, sizeof(__u64), sp))
			return walk_fail(walker, WALK_UNREADABLE);
		return walk_move_up(walker, sp + sizeof(__u64), record.return_address);
	}
	if (!fp && (flags & NULL_FP_IS_ROOT))
		return walk_stop(walker, WALK_AT_ROOT);
	if (!(state->known_registers & BIT(REGISTER_FP)) ||
	    !walk_may_move_to(walker, fp + 1, flags & SWITCHES_STACKS))
		return walk_fail(walker, flags & IS_GUESS ? WALK_NO_RULE : WALK_BROKEN);
	if (!walk_read_record(walker, fp, &record))
		return walk_fail(walker, flags & IS_GUESS ? WALK_NO_RULE : WALK_UNREADABLE);
	return (!(flags & IS_GUESS) || walk_push(walker, WALK_GUESS)) &&
	       walk_leave_record(walker, fp, record);
}

static inline bool walk_register(const struct walk_state *state, __u8 number, __u64 *value)
{
	*value = state->registers[number % REGISTER_COUNT];
	return state->known_registers & BIT(number % REGISTER_COUNT);
}

static inline bool walk_restore(const struct walker *walker, int number, __u64 address)
{
	walker->state->known_registers |= BIT(number);
	return walk_read(walker, &walker->state->registers[number], sizeof(__u64), address);
}

static inline bool walk_cfa_base(const struct walk_state *state, const struct unwind_rule *rule,
				 __u64 *cfa)
{
	if (walk_register(state, rule->cfa_register, cfa)) {
		*cfa += rule->cfa_offset;
		return true;
	}
	/* Without sp, the frame pointer tells where the function saved its caller's. */
	if (!HAS_LINK_REGISTER || rule->cfa_register != REGISTER_SP || !(rule->flags & SAVES_FP) ||
	    !walk_register(state, REGISTER_FP, cfa))
		return false;
	*cfa -= rule->fp_offset;
	return true;
}

static inline bool walk_step_cfa(const struct walker *walker, const struct unwind_rule *rule)
{
	struct walk_state *state = walker->state;
	bool needs_other = rule->flags & (CFA_IS_INDEXED | PC_IS_IN_REGISTER);
	__u64 cfa, other, pc;

	if (!walk_cfa_base(state, rule, &cfa) ||
	    (!walk_register(state, rule->other_register, &other) && needs_other))
		return walk_fail(walker, WALK_NO_RULE);
	cfa += rule->flags & CFA_IS_INDEXED ? other * 8 : 0;
	if ((rule->flags & CFA_IS_LOADED) && !walk_read(walker, &cfa, sizeof(cfa), cfa))
		return walk_fail(walker, WALK_UNREADABLE);
	cfa += rule->cfa_addend;

	/* A function whose return address is in a register may have an empty frame. */
	if (!walk_may_move_to(walker, cfa, state->pc_is_exact && (rule->flags & PC_IS_IN_REGISTER)))
		return walk_fail(walker, WALK_BROKEN);

	__u64 base = rule->flags & SAVES_BY_FP ? state->registers[REGISTER_FP] : cfa;

	pc = other;
	state->known_registers =
		(state->known_registers & ~rule->lost_registers) | BIT(REGISTER_SP);
	if ((!(rule->flags & PC_IS_IN_REGISTER) &&
	     !walk_read(walker, &pc, sizeof(pc), cfa - sizeof(pc) + rule->pc_offset)) ||
	    ((rule->flags & SAVES_FP) &&
	     !walk_restore(walker, REGISTER_FP, base + rule->fp_offset)) ||
	    ((rule->flags & SAVES_BASE) &&
	     !walk_restore(walker, REGISTER_BASE, base + rule->base_offset)))
		return walk_fail(walker, WALK_UNREADABLE);
	return walk_move_up(walker, cfa, pc);
}

static inline bool walk_step_signal(const struct walker *walker)
{
	struct walk_state *state = walker->state;
	__u64 saved = state->registers[REGISTER_SP] + SIGNAL_REGISTERS_OFFSET, sp = 0, pc = 0;

	if (!walk_read(walker, &sp, sizeof(sp), saved + signal_place(REGISTER_SP) * sizeof(sp)) ||
	    !walk_read(walker, &pc, sizeof(pc), saved + SIGNAL_PC_PLACE * sizeof(pc)))
		return walk_fail(walker, WALK_UNREADABLE);
	if (!walk_may_move_to(walker, sp, true))
		return walk_fail(walker, WALK_BROKEN);

	/* No call leads to the trampoline, nor from the interrupted code. */
	if (!state->pc_is_exact && state->count) {
		state->count--;
		walk_push(walker, state->pc | WALK_EXACT);
	}
	for (int i = 0; i < REGISTER_COUNT; i++)
		walk_restore(walker, i, saved + signal_place(i) * sizeof(sp));
	state->pc = pc;
	state->pc_is_exact = true;
	return walk_push(walker, (state->pc & WALK_ADDRESS_MASK) | WALK_EXACT);
}

static inline bool walk_has_passed(const struct walk_state *state, __u64 address)
{
	return state->count && state->registers[REGISTER_SP] - address - 1 < MAX_NATIVE_RUN_SIZE;
}

/* Puts a mark after the frame that was just left, which is before the last address. */
static inline bool walk_mark_frame_left(const struct walker *walker, __u64 mark)
{
	__u64 last = walker->frames[--walker->state->count % MAX_WALKED_FRAMES];

	return walk_push(walker, mark) && walk_push(walker, last);
}

/* Returns whether it took a step. */
static inline bool walk_mark_places(const struct walker *walker)
{
	struct walk_state *state = walker->state;

	if (!walker->vm->entries.test && state->next_exit_fp &&
	    walk_has_passed(state, state->next_exit_fp)) {
		state->next_exit_fp = 0;
		return walk_mark_frame_left(walker, WALK_EXIT);
	}
	if (!state->interpreted_left)
		return false;

	__u32 next = (walker->interpreted_count - state->interpreted_left) % MAX_INTERPRETED_FRAMES;
	__u64 anchor = walker->interpreted[next].anchor;

	if (anchor && !walk_has_passed(state, anchor))
		return false;
	state->interpreted_left--;
	return !anchor || walk_mark_frame_left(walker, WALK_ANCHOR);
}

static inline bool walk_meet_managed(const struct walker *walker)
{
	struct walk_state *state = walker->state;

	/* Generated code, such as a regular expression's, may have no entry frame. */
	if (walker->vm->entries.test == VM_ENTRY_BY_MARKER &&
	    state->registers[REGISTER_FP] < state->next_exit_fp)
		return walk_step_frame_pointer(walker, 0);
	/* It called out with no exit frame, from a frame that may hide its own callers. */
	if (state->count && !state->next_exit_fp && !state->has_met_managed &&
	    !walk_read(walker, state->stack_top, sizeof(state->stack_top),
		       state->registers[REGISTER_FP] + sizeof(__u64)))
		return walk_fail(walker, WALK_UNREADABLE);
	walk_enter_managed(state, state->count ? state->count - 1 : 0);
	return true;
}

/* Returns false, with the state's end set, when the walk is over or wants a rule. */
static inline bool walk_step(const struct walker *walker)
{
	struct walk_state *state = walker->state;

	if (state->is_in_managed)
		return walk_step_managed(walker);
	if (walk_mark_places(walker))
		return true;

	/* A call can be a function's last instruction, so it is the call that is looked up. */
	const struct unwind_rule *rule = walk_find_rule(walker, state->pc - !state->pc_is_exact);

	if (!rule || rule->kind == RULE_MISSING)
		return walk_stop(walker, WALK_WANTS_RULE);
	state->is_behind_entry_frame = false;

	switch (rule->kind) {
	case RULE_CFA:
		return walk_step_cfa(walker, rule);
	case RULE_FRAME_POINTER:
		return walk_step_frame_pointer(walker, rule->flags);
	case RULE_SIGNAL:
		return walk_step_signal(walker);
	case RULE_MANAGED:
		return walk_meet_managed(walker);
	case RULE_ROOT:
		return walk_fail(walker, WALK_AT_ROOT);
	case RULE_NOT_CODE:
		state->count -= state->count > 0;
		return walk_fail(walker, WALK_BROKEN);
	default:
		return walk_fail(walker, WALK_NO_RULE);
	}
}
