#include "vmmap/x86.h"

#include <string.h>

enum {
	REX = 0x40,
	REX_W = 0x08,
	REX_R = 0x04,
	REX_B = 0x01,

	OP_PUSH_REGISTER = 0x50,
	OP_PUSH_BYTE = 0x6a,
	OP_STORE = 0x89,
	OP_LOAD = 0x8b,
	OP_STORE_CONSTANT = 0xc7,
	OP_GROUP_5 = 0xff,

	GROUP_5_PUSH = 6,

	MOD_DISP8 = 1,
	MOD_DISP32 = 2,
	MOD_REGISTER = 3,
	RM_SIB = 4,
	RM_RIP = 5,
	RSP = 4,
};

/* An instruction of the form [REX] opcode ModRM [displacement]. */
struct instruction {
	bool wide, in_memory;
	uint8_t opcode, reg, base;
	int32_t offset;
};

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

static bool take_value(struct x86_code *code, void *value, size_t size)
{
	if ((size_t)(code->end - code->at) < size)
		return false;
	memcpy(value, code->at, size);
	code->at += size;
	return true;
}

bool x86_take_int32(struct x86_code *code, int32_t *value)
{
	return take_value(code, value, sizeof(*value));
}

static uint8_t take_rex(struct x86_code *code)
{
	return code->at < code->end && (*code->at & 0xf0) == REX ? *code->at++ : 0;
}

/* Unlike the public functions, this may move `code` and then fail. */
static bool decode(struct x86_code *code, struct instruction *out)
{
	uint8_t rex = take_rex(code), opcode, modrm;
	int8_t short_offset = 0;

	if (!take_value(code, &opcode, 1) || !take_value(code, &modrm, 1))
		return false;

	int mod = modrm >> 6, reg = modrm >> 3 & 7, rm = modrm & 7;

	*out = (struct instruction){
		.wide = rex & REX_W,
		.in_memory = mod != MOD_REGISTER,
		.opcode = opcode,
		.reg = reg + (rex & REX_R ? 8 : 0),
		.base = rm + (rex & REX_B ? 8 : 0),
	};
	if (out->in_memory && (rm == RM_SIB || (!mod && rm == RM_RIP)))
		return false;
	if (mod == MOD_DISP32)
		return x86_take_int32(code, &out->offset);
	if (mod == MOD_DISP8 && !take_value(code, &short_offset, 1))
		return false;
	out->offset = (int32_t)short_offset;
	return true;
}

static bool take_move(struct x86_code *code, uint8_t opcode, uint8_t reg, uint8_t base,
		      int32_t *offset)
{
	struct x86_code rest = *code;
	struct instruction move;

	if (!decode(&rest, &move) || !move.wide || !move.in_memory || move.opcode != opcode ||
	    move.reg != reg || move.base != base)
		return false;
	*offset = move.offset;
	*code = rest;
	return true;
}

bool x86_take_load(struct x86_code *code, enum x86_register into, enum x86_register base,
		   int32_t *offset)
{
	return take_move(code, OP_LOAD, into, base, offset);
}

bool x86_take_store(struct x86_code *code, enum x86_register from, enum x86_register base,
		    int32_t *offset)
{
	return take_move(code, OP_STORE, from, base, offset);
}

bool x86_take_store_constant(struct x86_code *code, enum x86_register base, int32_t *offset,
			     int32_t *constant)
{
	struct x86_code rest = *code;

	if (!take_move(&rest, OP_STORE_CONSTANT, 0, base, offset) ||
	    !x86_take_int32(&rest, constant))
		return false;
	*code = rest;
	return true;
}

static bool skip_push(struct x86_code *code)
{
	struct x86_code start = *code;
	struct instruction push;
	uint8_t opcode, operand;

	take_rex(code);
	if (!take_value(code, &opcode, 1))
		return false;
	if ((opcode & ~7) == OP_PUSH_REGISTER)
		return true;
	if (opcode == OP_PUSH_BYTE)
		return take_value(code, &operand, 1);
	*code = start;
	return decode(code, &push) && push.opcode == OP_GROUP_5 && push.reg == GROUP_5_PUSH;
}

static bool skip_move(struct x86_code *code)
{
	struct instruction move;
	int32_t constant;

	if (!decode(code, &move) || !move.wide || move.reg == RSP || move.base == RSP)
		return false;
	if (move.opcode == OP_STORE_CONSTANT)
		return x86_take_int32(code, &constant);
	return move.opcode == OP_LOAD || move.opcode == OP_STORE;
}

bool x86_take_push_or_move(struct x86_code *code, int *pushed_words)
{
	struct x86_code push = *code, move = *code;

	if (skip_push(&push)) {
		++*pushed_words;
		*code = push;
		return true;
	}
	if (!skip_move(&move))
		return false;
	*code = move;
	return true;
}
