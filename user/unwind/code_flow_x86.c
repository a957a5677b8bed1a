/*
 * Follows every direct path, keeping track of how far the stack pointer has moved and where rbp and
 * rbx were pushed. The result stands only if paths agree wherever they meet, and each return finds
 * the stack as the call left it.
 */
#include "user/unwind/undescribed.h"

#include <glib.h>

#include "vmmap/base/x86.h"

#define WORD 8
#define MAX_FRAME_SIZE (1 << 24)
#define MAX_SLOT_DEPTH INT16_MAX
#define UNKNOWN_DEPTH INT32_MIN

/* A place on a path. Depths are in bytes below the CFA, and zero means "none". */
struct point {
	size_t offset;
	int32_t sp_depth, fp_depth;
	int32_t saved_fp_depth, saved_bx_depth;
};

static struct unwind_rule rule_of(const struct point *point)
{
	return (struct unwind_rule){
		.kind = RULE_CFA,
		.flags = (point->saved_fp_depth ? SAVES_FP : 0) |
			 (point->saved_bx_depth ? SAVES_BASE : 0),
		.cfa_register = point->fp_depth ? REGISTER_FP : REGISTER_SP,
		.cfa_offset = point->fp_depth ?: point->sp_depth,
		.fp_offset = -point->saved_fp_depth,
		.base_offset = -point->saved_bx_depth,
	};
}

static bool writes(const struct x86_instruction *instruction, ZydisRegister wanted)
{
	for (int i = 0; i < instruction->head.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
		    ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
						     operand->reg.value) == wanted)
			return true;
	}
	return false;
}

static void move_sp(struct point *point, int32_t from, int64_t down)
{
	bool is_known =
		from != UNKNOWN_DEPTH && from + down >= WORD && from + down < MAX_FRAME_SIZE;

	point->sp_depth = is_known ? (int32_t)(from + down) : UNKNOWN_DEPTH;
}

static void push(struct point *point, const ZydisDecodedOperand *operand)
{
	move_sp(point, point->sp_depth, WORD);

	int32_t slot =
		point->sp_depth > 0 && point->sp_depth <= MAX_SLOT_DEPTH ? point->sp_depth : 0;

	if (x86_is_register(operand, ZYDIS_REGISTER_RBP) && !point->saved_fp_depth)
		point->saved_fp_depth = slot;
	if (x86_is_register(operand, ZYDIS_REGISTER_RBX) && !point->saved_bx_depth)
		point->saved_bx_depth = slot;
}

static void pop(struct point *point)
{
	if (point->sp_depth == point->saved_fp_depth)
		point->saved_fp_depth = 0;
	if (point->sp_depth == point->saved_bx_depth)
		point->saved_bx_depth = 0;
	move_sp(point, point->sp_depth, -WORD);
}

static int32_t depth_in(const struct point *point, ZydisRegister base)
{
	if (base == ZYDIS_REGISTER_RBP && point->fp_depth)
		return point->fp_depth;
	return base == ZYDIS_REGISTER_RSP ? point->sp_depth : UNKNOWN_DEPTH;
}

static void assign_sp(struct point *point, ZydisMnemonic mnemonic,
		      const ZydisDecodedOperand *source)
{
	if (mnemonic == ZYDIS_MNEMONIC_SUB && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		move_sp(point, point->sp_depth, source->imm.value.s);
	else if (mnemonic == ZYDIS_MNEMONIC_ADD && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		move_sp(point, point->sp_depth, -source->imm.value.s);
	else if (mnemonic == ZYDIS_MNEMONIC_MOV && source->type == ZYDIS_OPERAND_TYPE_REGISTER)
		move_sp(point, depth_in(point, source->reg.value), 0);
	else if (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.index == ZYDIS_REGISTER_NONE)
		move_sp(point, depth_in(point, source->mem.base), -source->mem.disp.value);
	else
		point->sp_depth = UNKNOWN_DEPTH;
}

/* Returns false once the CFA is out of sight. */
static bool execute(struct point *point, const struct x86_instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	ZydisMnemonic mnemonic = instruction->head.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_LEAVE)
		move_sp(point, depth_in(point, ZYDIS_REGISTER_RBP), 0);

	if (mnemonic == ZYDIS_MNEMONIC_PUSH)
		push(point, operands);
	else if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_LEAVE)
		pop(point);
	else if (mnemonic != ZYDIS_MNEMONIC_CALL && writes(instruction, ZYDIS_REGISTER_RSP))
		assign_sp(point,
			  x86_is_register(operands, ZYDIS_REGISTER_RSP) ? mnemonic
									: ZYDIS_MNEMONIC_INVALID,
			  &operands[1]);

	if (writes(instruction, ZYDIS_REGISTER_RBP)) {
		bool sets_frame = mnemonic == ZYDIS_MNEMONIC_MOV &&
				  x86_is_register(&operands[1], ZYDIS_REGISTER_RSP);

		point->fp_depth = sets_frame ? MAX(point->sp_depth, 0) : 0;
	}
	return point->fp_depth || point->sp_depth != UNKNOWN_DEPTH;
}

static bool ends_path(const struct x86_instruction *instruction)
{
	ZydisMnemonic mnemonic = instruction->head.mnemonic;

	return mnemonic == ZYDIS_MNEMONIC_JMP || mnemonic == ZYDIS_MNEMONIC_UD2 ||
	       mnemonic == ZYDIS_MNEMONIC_INT3 || mnemonic == ZYDIS_MNEMONIC_HLT;
}

struct flow {
	const uint8_t *code;
	size_t size;
	struct unwind_rule *rules;
	GArray *branches; /* struct point, not followed yet */
};

/* Returns false on a contradiction. */
static bool follow(struct flow *flow, struct point point)
{
	struct x86_instruction instruction;
	bool follows_call = false;

	while (point.offset < flow->size) {
		struct unwind_rule rule = rule_of(&point), *known = &flow->rules[point.offset];

		/* The code after a call that never returns belongs to some other path. */
		if (known->kind != RULE_MISSING)
			return follows_call || !memcmp(known, &rule, sizeof(rule));
		if (!x86_take_instruction(&(struct x86_code){ flow->code + point.offset,
							      flow->code + flow->size },
					  &instruction))
			return true;
		for (int i = 0; i < instruction.head.length; i++)
			flow->rules[point.offset++] = rule;

		if (instruction.head.mnemonic != ZYDIS_MNEMONIC_NOP)
			follows_call = instruction.head.mnemonic == ZYDIS_MNEMONIC_CALL;
		if (instruction.head.mnemonic == ZYDIS_MNEMONIC_RET)
			return point.sp_depth == WORD;
		if (!execute(&point, &instruction))
			return true;
		if (instruction.head.mnemonic != ZYDIS_MNEMONIC_CALL &&
		    instruction.head.raw.imm[0].is_relative) {
			struct point branch = point;

			branch.offset += instruction.head.raw.imm[0].value.s;
			g_array_append_val(flow->branches, branch);
		}
		if (ends_path(&instruction))
			return true;
	}
	return true;
}

struct unwind_rule *code_flow_rules(const uint8_t *code, size_t size)
{
	g_autofree struct unwind_rule *rules = g_new0(struct unwind_rule, size);
	g_autoptr(GArray) branches = g_array_new(FALSE, FALSE, sizeof(struct point));
	struct flow flow = { .code = code, .size = size, .rules = rules, .branches = branches };
	struct point entry = { .sp_depth = WORD };

	g_array_append_val(branches, entry);
	for (unsigned i = 0; i < branches->len; i++) {
		if (!follow(&flow, g_array_index(branches, struct point, i)))
			return NULL;
	}
	return g_steal_pointer(&rules);
}
