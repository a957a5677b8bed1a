/*
 * Arm has only the link register to go by, and x86 a chain of frame pointers, which skips the
 * caller of a function that has no frame. A first caller is certain only if its call leads to the
 * leaf.
 */
#include "user/merge/chain_32_bit.h"

#include "vmmap/base/arm64.h"

#define THUMB_BIT 1
#define CALL_SIZE 4
#define X86_CALL 0xe8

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

static uint64_t arm_caller(const struct trace *trace, uint64_t link)
{
	const struct site *leaf = trace->leaf;
	uint32_t end = link & ~THUMB_BIT, call;

	/* A function that calls itself leaves its own address there. */
	if (!leaf || !leaf->function.end || span_contains(leaf->function, end - 1) ||
	    !sites_read_code(trace->sites, end - CALL_SIZE, &call, sizeof(call)))
		return 0;
	return (link & THUMB_BIT ? thumb_target(call, end) : arm_target(call, end)) ==
			       leaf->function.start
		       ? end
		       : 0;
}

static bool x86_calls_leaf(const struct trace *trace, uint32_t end)
{
	const struct site *leaf = trace->leaf;
	struct __attribute__((packed)) {
		uint8_t opcode;
		uint32_t distance;
	} call;

	return leaf && sites_read_code(trace->sites, end - sizeof(call), &call, sizeof(call)) &&
	       call.opcode == X86_CALL && end + call.distance == leaf->function.start;
}

void trace_add_32_bit_chain(struct trace *trace)
{
	const struct kernel_chain *chain = &trace->tick->user;
	uint64_t link = HAS_LINK_REGISTER ? arm_caller(trace, trace->tick->stack_top[0]) : 0;

	if (link) {
		struct trace_frame caller = trace_call(trace, link);

		caller.is_certain = caller.site;
		trace_append(trace, caller);
	}
	if (chain->count > 1 && !x86_calls_leaf(trace, chain->addresses[1]))
		trace_append(trace, trace_gap(FLAW_CALLER_GAP));
	for (uint32_t i = 1; i < chain->count; i++)
		trace_append(trace, trace_call(trace, chain->addresses[i]));
	trace->end = WALK_NO_RULE;
}
