/* A target whose whole memory is one string of machine code. */
#pragma once

#include <string.h>

#include "vmmap/adapter/target.h"

#define BASE 0x7fc300000000

struct code_target {
	struct target target;
	const char *bytes;
	size_t size;
};

static inline bool read_code(struct target *target, uint64_t address, void *into, size_t size)
{
	const struct code_target *code = (struct code_target *)target;

	if (address < BASE || address - BASE + size > code->size)
		return false;
	memcpy(into, code->bytes + (address - BASE), size);
	return true;
}

#define TARGET(code) (&(&(struct code_target){ { read_code }, code, sizeof(code) - 1 })->target)
#define SPAN(code) ((struct span){ BASE, BASE + sizeof(code) - 1 })
