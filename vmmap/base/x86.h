/* Matches x86-64 code against the shapes that VMs and compilers generate. Zydis decodes it. */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define X86_PUSH_FP_AND_SET_FP "\x55\x48\x89\xe5"  /* push rbp; mov rbp, rsp */
#define X86_RESET_SP_AND_POP_FP "\x48\x89\xec\x5d" /* mov rsp, rbp; pop rbp */
#define X86_SET_FP "\x48\x89\xe5"
#define X86_SET_FP_BY_LOAD "\x48\x8b\xec" /* Its other encoding. */
#define X86_POP_FP "\x5d"
#define X86_END_BRANCH "\xf3\x0f\x1e\xfa"
#define X86_RET "\xc3"

/* Unread code. A function that takes one moves it past what it matched, and only if it did. */
struct x86_code {
	const uint8_t *at, *end;
};

struct x86_instruction {
	ZydisDecodedInstruction head;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool x86_take_instruction(struct x86_code *code, struct x86_instruction *instruction);
/* Decodes no operands, which is several times faster. */
bool x86_take_head(struct x86_code *code, ZydisDecodedInstruction *head);

bool x86_take_bytes(struct x86_code *code, const char *bytes, size_t size);
/* Moves past the next occurrence. */
bool x86_seek_bytes(struct x86_code *code, const char *bytes, size_t size);
#define x86_take(code, literal) x86_take_bytes(code, literal, sizeof(literal) - 1)
#define x86_seek(code, literal) x86_seek_bytes(code, literal, sizeof(literal) - 1)

bool x86_take_int32(struct x86_code *code, int32_t *value);

static inline bool x86_is_register(const ZydisDecodedOperand *operand, ZydisRegister wanted)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == wanted;
}

/* Each takes a move between a register or a constant and the word at [base + offset]. */
bool x86_take_load(struct x86_code *code, ZydisRegister into, ZydisRegister base, int32_t *offset);
bool x86_take_store(struct x86_code *code, ZydisRegister from, ZydisRegister base, int32_t *offset);
bool x86_take_store_constant(struct x86_code *code, ZydisRegister base, int32_t *offset,
			     int32_t *constant);

/*
 * Takes one push or 64-bit move, adding to `pushed_words`. Fails on any other instruction, and on
 * a move that involves rsp, so that a count made with it is exact.
 */
bool x86_take_push_or_move(struct x86_code *code, int *pushed_words);
