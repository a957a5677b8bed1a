#include "vmmap/base/x86.h"

#include <string.h>

#define WORD_BITS 64

static ZydisDecoder decoder(void)
{
	ZydisDecoder made;

	ZydisDecoderInit(&made, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return made;
}

bool x86_take_instruction(struct x86_code *code, struct x86_instruction *instruction)
{
	ZydisDecoder long_mode = decoder();

	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&long_mode, code->at, code->end - code->at,
					       &instruction->head, instruction->operands)))
		return false;
	code->at += instruction->head.length;
	return true;
}

bool x86_take_head(struct x86_code *code, ZydisDecodedInstruction *head)
{
	ZydisDecoder long_mode = decoder();

	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&long_mode, NULL, code->at,
						      code->end - code->at, head)))
		return false;
	code->at += head->length;
	return true;
}

bool x86_take_bytes(struct x86_code *code, const char *bytes, size_t size)
{
	if ((size_t)(code->end - code->at) < size || memcmp(code->at, bytes, size) != 0)
		return false;
	code->at += size;
	return true;
}

bool x86_seek_bytes(struct x86_code *code, const char *bytes, size_t size)
{
	const uint8_t *found = memmem(code->at, code->end - code->at, bytes, size);

	if (found)
		code->at = found + size;
	return found;
}

bool x86_take_int32(struct x86_code *code, int32_t *value)
{
	if ((size_t)(code->end - code->at) < sizeof(*value))
		return false;
	memcpy(value, code->at, sizeof(*value));
	code->at += sizeof(*value);
	return true;
}

/* A prefix is refused, as a search may have begun at the last byte of the instruction before. */
static bool is_word_move(const struct x86_instruction *instruction)
{
	const ZydisDecodedInstruction *head = &instruction->head;

	return head->mnemonic == ZYDIS_MNEMONIC_MOV && head->operand_width == WORD_BITS &&
	       head->raw.prefix_count == 1;
}

/*
 * Takes a move whose operand at `place` is [base + offset]. The other operand must be the register
 * `other`, or a constant if that is ZYDIS_REGISTER_NONE.
 */
static bool take_move(struct x86_code *code, int place, ZydisRegister base, ZydisRegister other,
		      int32_t *offset, int32_t *constant)
{
	struct x86_code rest = *code;
	struct x86_instruction move;
	const ZydisDecodedOperand *field = &move.operands[place], *value = &move.operands[!place];

	if (!x86_take_instruction(&rest, &move) || !is_word_move(&move) ||
	    field->type != ZYDIS_OPERAND_TYPE_MEMORY || field->mem.base != base ||
	    field->mem.index != ZYDIS_REGISTER_NONE ||
	    !(other ? x86_is_register(value, other) : value->type == ZYDIS_OPERAND_TYPE_IMMEDIATE))
		return false;
	*offset = (int32_t)field->mem.disp.value;
	if (constant)
		*constant = (int32_t)value->imm.value.s;
	*code = rest;
	return true;
}

bool x86_take_load(struct x86_code *code, ZydisRegister into, ZydisRegister base, int32_t *offset)
{
	return take_move(code, 1, base, into, offset, NULL);
}

bool x86_take_store(struct x86_code *code, ZydisRegister from, ZydisRegister base, int32_t *offset)
{
	return take_move(code, 0, base, from, offset, NULL);
}

bool x86_take_store_constant(struct x86_code *code, ZydisRegister base, int32_t *offset,
			     int32_t *constant)
{
	return take_move(code, 0, base, ZYDIS_REGISTER_NONE, offset, constant);
}

static bool involves_sp(const ZydisDecodedOperand *operand)
{
	return x86_is_register(operand, ZYDIS_REGISTER_RSP) ||
	       (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		operand->mem.base == ZYDIS_REGISTER_RSP);
}

bool x86_take_push_or_move(struct x86_code *code, int *pushed_words)
{
	struct x86_code rest = *code;
	struct x86_instruction next;

	if (!x86_take_instruction(&rest, &next))
		return false;
	if (next.head.mnemonic == ZYDIS_MNEMONIC_PUSH && next.head.operand_width == WORD_BITS)
		++*pushed_words;
	else if (!is_word_move(&next) || involves_sp(&next.operands[0]) ||
		 involves_sp(&next.operands[1]))
		return false;
	*code = rest;
	return true;
}
