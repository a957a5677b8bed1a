#include "user/unwind/vm_rules.h"

struct vm_rules {
	struct rule_table table;
	const struct vm_set *vms;
	uint64_t bias;
};

static GArray *chunk_of(struct rule_table *table, uint32_t number)
{
	const struct vm_rules *rules = (struct vm_rules *)table;
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct chunk_row));
	uint64_t start = rules->bias + (uint64_t)number * CHUNK_SIZE;

	for (uint64_t at = start, end = 0; at - start < CHUNK_SIZE; at = MAX(end, at + 1)) {
		struct chunk_row row = { at - start };

		if (!vm_set_rule_at(rules->vms, at, &row.rule, &end))
			row.rule = (struct unwind_rule){ RULE_FRAME_POINTER };
		chunk_append(rows, row);
	}
	return rows;
}

struct rule_table *vm_rules_new(const struct vm_set *vms, uint64_t bias)
{
	struct vm_rules rules = { rule_table_open(chunk_of), vms, bias };

	return g_memdup2(&rules, sizeof(rules));
}

void vm_rules_free(void *table)
{
	rule_table_close(table);
	g_free(table);
}
