/* The steps that unwind one native frame by its rule. */
#pragma once

#include "bpf/walk/walker.h"

/* Within a stack frames only rise, which rules out cycles. So switches of stack are limited. */
#define MAX_STACK_SWITCHES 4

/* Native frames must not lead past the exit frame that called them. */
static inline bool walk_may_move_to(const struct walker *walker, __u64 sp, bool may_switch_stacks)
{
	struct walk_state *state = walker->state;
	__u64 from = state->registers[REGISTER_SP], exit_fp = walk_progress(walker)->exit_fp;

	if (sp > from)
		return !exit_fp || !(walk_chain(walker)->flags & VM_HAS_CHAIN) ||
		       sp <= exit_fp + sizeof(struct frame_record);
	return may_switch_stacks && state->stack_switches++ < MAX_STACK_SWITCHES;
}

/* The pc is in a function that has no frame, or is building or leaving it. */
static inline bool walk_lacks_frame(const struct walk_state *state, __s32 frame_size)
{
	__u64 own_fp = state->registers[REGISTER_SP] + frame_size - sizeof(struct frame_record);

	return !HAS_LINK_REGISTER && frame_size && state->registers[REGISTER_FP] != own_fp;
}

static inline bool walk_step_frame_pointer(const struct walker *walker, __u8 flags,
					   __s32 frame_size)
{
	struct walk_state *state = walker->state;
	__u64 fp = state->registers[REGISTER_FP], sp = state->registers[REGISTER_SP];
	struct frame_record record = { 0 };

	if (state->pc_is_exact && HAS_LINK_REGISTER && (flags & LEAF_IS_FRAMELESS))
		return walk_move_up(walker, sp, state->registers[REGISTER_LINK]);
	if (state->pc_is_exact && walk_lacks_frame(state, frame_size)) {
		if (!walk_read(walker, &record.return_address, sizeof(__u64),
			       sp + frame_size - sizeof(__u64)))
			return walk_stop(walker, WALK_UNREADABLE);
		return walk_move_up(walker, sp + frame_size, record.return_address);
	}
	if (!fp && (flags & NULL_FP_IS_ROOT))
		return walk_stop(walker, WALK_AT_ROOT);
	if (!(state->known_registers & BIT(REGISTER_FP)) ||
	    !walk_may_move_to(walker, fp + 1, flags & SWITCHES_STACKS))
		return walk_stop(walker, flags & IS_GUESS ? WALK_NO_RULE : WALK_BROKEN);
	if (!walk_read_record(walker, fp, &record))
		return walk_stop(walker, flags & IS_GUESS ? WALK_NO_RULE : WALK_UNREADABLE);
	return (!(flags & IS_GUESS) || walk_push(walker, WALKED_GUESS, 0)) &&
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
		return walk_stop(walker, WALK_NO_RULE);
	cfa += rule->flags & CFA_IS_INDEXED ? other * 8 : 0;
	if ((rule->flags & CFA_IS_LOADED) && !walk_read(walker, &cfa, sizeof(cfa), cfa))
		return walk_stop(walker, WALK_UNREADABLE);
	cfa += rule->cfa_addend;

	/* A function whose return address is in a register may have an empty frame. */
	if (!walk_may_move_to(walker, cfa, state->pc_is_exact && (rule->flags & PC_IS_IN_REGISTER)))
		return walk_stop(walker, WALK_BROKEN);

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
		return walk_stop(walker, WALK_UNREADABLE);
	return walk_move_up(walker, cfa, pc);
}

static inline bool walk_step_signal(const struct walker *walker)
{
	struct walk_state *state = walker->state;
	__u64 saved = state->registers[REGISTER_SP] + SIGNAL_REGISTERS_OFFSET, sp = 0, pc = 0;

	if (!walk_read(walker, &sp, sizeof(sp), saved + signal_place(REGISTER_SP) * sizeof(sp)) ||
	    !walk_read(walker, &pc, sizeof(pc), saved + SIGNAL_PC_PLACE * sizeof(pc)))
		return walk_stop(walker, WALK_UNREADABLE);
	if (!walk_may_move_to(walker, sp, true))
		return walk_stop(walker, WALK_BROKEN);

	/* No call leads to the trampoline, nor from the interrupted code. */
	if (!state->pc_is_exact && state->count) {
		state->count--;
		walk_push(walker, WALKED_EXACT, state->pc);
	}
	for (int i = 0; i < REGISTER_COUNT; i++)
		walk_restore(walker, i, saved + signal_place(i) * sizeof(sp));
	state->pc = pc;
	state->pc_is_exact = true;
	return walk_push(walker, WALKED_EXACT, state->pc);
}
