/* Reads the fixed-size instructions of Arm processors. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define ARM64_SIZE 4 /* of every instruction */

static inline uint32_t arm64_word(const uint8_t *code)
{
	uint32_t word;

	memcpy(&word, code, sizeof(word));
	return word;
}

static inline int64_t signed_field(uint32_t word, int low_bit, int bits)
{
	return (int32_t)(word << (32 - low_bit - bits)) >> (32 - bits);
}

/* An instruction is of a form if it has `bits` under `mask`. */
struct arm64_form {
	uint32_t mask, bits;
};

static inline bool arm64_is(uint32_t word, struct arm64_form form)
{
	return (word & form.mask) == form.bits;
}

static inline bool arm64_calls(uint32_t word)
{
	return arm64_is(word, (struct arm64_form){ 0xfc000000, 0x94000000 }) || /* bl */
	       arm64_is(word, (struct arm64_form){ 0xfefff000, 0xd63f0000 });	/* blr */
}

static inline bool arm64_returns(uint32_t word)
{
	return arm64_is(word, (struct arm64_form){ 0xfffff000, 0xd65f0000 });
}
