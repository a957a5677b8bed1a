/* Reads the fixed-size instructions of Arm processors. */
#pragma once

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
