#include "user/merge/arm32.h"

#include "vmmap/arm64.h"

#define THUMB_BIT 1
#define CALL_SIZE 4

/* These return where a bl or blx leads that ends at `end`, or zero for any other instruction. */
static uint32_t arm_target(uint32_t word, uint32_t end)
{
	bool is_bl = (word & 0x0f000000) == 0x0b000000, is_blx = word >> 25 == 0x7d;
	uint32_t target = end + CALL_SIZE + 4 * signed_field(word, 0, 24);

	return is_blx ? target + (word >> 23 & 2) : is_bl ? target : 0;
}

static uint32_t thumb_target(uint32_t halves, uint32_t end)
{
	uint32_t first = halves & 0xffff, second = halves >> 16, sign = first >> 10 & 1;
	uint32_t bits = sign << 23 | (~(second >> 13 ^ sign) & 1) << 22 |
			(~(second >> 11 ^ sign) & 1) << 21 | (first & 0x3ff) << 11 |
			(second & 0x7ff);
	bool stays_in_thumb = second & 0x1000;

	if (first >> 11 != 0x1e || second >> 14 != 3)
		return 0;
	return (stays_in_thumb ? end : end & ~3U) + 2 * signed_field(bits, 0, 24);
}

uint64_t arm32_caller(struct process *process, uint64_t pc, uint64_t link)
{
	struct target *target = &process->live.target;
	const struct site *leaf = sites_at(&process->sites, pc);
	uint32_t end = link & ~THUMB_BIT, call;

	/* A function that calls itself leaves its own address there. */
	if (!leaf || !leaf->function.end || span_contains(leaf->function, end - 1) ||
	    !target->read(target, end - CALL_SIZE, &call, sizeof(call)))
		return 0;
	return (link & THUMB_BIT ? thumb_target(call, end) : arm_target(call, end)) ==
			       leaf->function.start
		       ? end
		       : 0;
}
