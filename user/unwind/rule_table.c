#include "user/unwind/rule_table.h"

struct rule_table rule_table_open(GArray *(*chunk)(struct rule_table *table, uint32_t number))
{
	static uint32_t last_id;

	return (struct rule_table){ ++last_id, g_rc_box_new0(bool), chunk };
}

void rule_table_close(struct rule_table *table)
{
	*table->is_closed = true;
	g_rc_box_release(table->is_closed);
}

void chunk_append(GArray *rows, struct chunk_row row)
{
	if (!rows->len || memcmp(&g_array_index(rows, struct chunk_row, rows->len - 1).rule,
				 &row.rule, sizeof(row.rule)) != 0)
		g_array_append_val(rows, row);
}
