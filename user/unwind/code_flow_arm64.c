/*
 * Follows every direct path, keeping track of how far the stack pointer has moved and where the
 * frame record was stored. The result stands only if paths agree wherever they meet, and each
 * return finds the stack as the call left it. Debian's vDSO has no other description.
 */
#include "user/unwind/undescribed.h"

#include <glib.h>

#include "vmmap/base/arm64.h"
#include "vmmap/base/processor.h"

#define WORD 8
#define MAX_FRAME_SIZE (1 << 24)

#define SUBTRACTS BIT(30)
#define IS_SHIFTED BIT(22)
#define LOADS BIT(22)
#define PAIR_IS_VECTORS BIT(26)
#define PAIR_ADDS_FIRST BIT(24)
#define PAIR_MOVES_SP BIT(23)

static const struct arm64_form sp_by_constant = { 0xbf8003ff, 0x910003ff };   /* add or sub */
static const struct arm64_form pair_at_sp = { 0x3a0003e0, 0x280003e0 };	      /* stp or ldp */
static const struct arm64_form of_frame_record = { 0xc4007c1f, 0x8000781d };  /* x29, x30 */
static const struct arm64_form single_moving_sp = { 0x3b2007e0, 0x380007e0 }; /* str or ldr */
static const struct arm64_form losing_sp[] = {
	{ 0xbf80001f, 0x9100001f }, /* mov sp, xN */
	{ 0xbfe0001f, 0x8b20001f }, /* add or sub sp, sp, xN */
	{ 0xff80001f, 0x9200001f }, /* and sp, xN, mask */
	{ 0xffa0f81f, 0x0420501f }, /* addvl or addpl sp */
	{ 0xbe8003e0, 0x0c8003e0 }, /* ld1 or st1 that moves sp */
};

/* A place on a path. Depths are in bytes below the CFA. */
struct point {
	size_t offset;
	int64_t sp_depth;
	int64_t record_depth; /* zero while x29 and x30 have the caller's values */
};

static struct unwind_rule rule_of(const struct point *point)
{
	struct unwind_rule rule = rule_at_entry;

	rule.cfa_offset = (int32_t)point->sp_depth;
	rule.lost_registers |= point->sp_depth ? BIT(REGISTER_BASE) : 0;
	if (point->record_depth) {
		rule.flags = SAVES_FP;
		rule.fp_offset = (int32_t)-point->record_depth;
		rule.pc_offset = rule.fp_offset + 2 * WORD;
	}
	return rule;
}

static void move_pair(struct point *point, uint32_t word)
{
	uint32_t width = word >> 30;
	int64_t offset =
		signed_field(word, 15, 7) * (4 << (word & PAIR_IS_VECTORS ? width : width / 2));

	if (arm64_is(word, of_frame_record))
		point->record_depth =
			word & LOADS ? 0 : point->sp_depth - (word & PAIR_ADDS_FIRST ? offset : 0);
	if (word & PAIR_MOVES_SP)
		point->sp_depth -= offset;
}

/* Returns false once the CFA or the return address is out of sight. */
static bool execute(struct point *point, uint32_t word)
{
	int64_t constant = (int64_t)(word >> 10 & 0xfff) << (word & IS_SHIFTED ? 12 : 0);

	if (arm64_is(word, sp_by_constant))
		point->sp_depth += word & SUBTRACTS ? constant : -constant;
	else if (arm64_is(word, pair_at_sp))
		move_pair(point, word);
	else if (arm64_is(word, single_moving_sp))
		point->sp_depth -= signed_field(word, 12, 9);
	for (size_t i = 0; i < G_N_ELEMENTS(losing_sp); i++) {
		if (arm64_is(word, losing_sp[i]))
			return false;
	}
	return point->sp_depth >= 0 && point->sp_depth < MAX_FRAME_SIZE &&
	       (point->record_depth || !arm64_calls(word));
}

struct unwind_rule *code_flow_rules(const uint8_t *code, size_t size)
{
	g_autofree struct unwind_rule *rules = g_new0(struct unwind_rule, size);
	g_autoptr(GArray) points = g_array_new(FALSE, TRUE, sizeof(struct point));
	struct instruction_effect effect;

	g_array_set_size(points, 1);
	for (unsigned i = 0; i < points->len; i++) {
		struct point point = g_array_index(points, struct point, i);
		struct unwind_rule rule = rule_of(&point);
		size_t at = point.offset;

		if (at >= size || !processor_decode(code + at, size - at, &effect))
			continue;
		if (rules[at].kind != RULE_MISSING) {
			if (memcmp(&rules[at], &rule, sizeof(rule)) != 0)
				return NULL;
			continue;
		}
		for (size_t byte = 0; byte < ARM64_SIZE; byte++)
			rules[at + byte] = rule;

		uint32_t word = arm64_word(code + at);

		if (!execute(&point, word) || (arm64_returns(word) && point.sp_depth))
			return NULL;
		point.offset = at + ARM64_SIZE;
		if (effect.falls_through && !arm64_returns(word))
			g_array_append_val(points, point);
		point.offset = at + effect.distance;
		if (effect.branches)
			g_array_append_val(points, point);
	}
	return g_steal_pointer(&rules);
}
