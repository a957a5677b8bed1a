#include "vmmap/code_entry.h"

struct code_entry *code_entry_new(struct span span, const char *name)
{
	size_t name_size = strlen(name) + 1;
	struct code_entry *entry = g_rc_box_alloc(sizeof(*entry) + name_size);

	*entry = (struct code_entry){ .span = span };
	memcpy(entry->name, name, name_size);
	return entry;
}

void code_entry_clear(void *entry)
{
	g_clear_pointer(&((struct code_entry *)entry)->lines, g_array_unref);
}

void code_entry_release(void *entry)
{
	g_rc_box_release_full(entry, code_entry_clear);
}

static void clear_line(void *line)
{
	g_ref_string_release(((struct code_line *)line)->file);
}

GArray *code_lines_new(void)
{
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct code_line));

	g_array_set_clear_func(lines, clear_line);
	return lines;
}

void code_lines_add(GArray *lines, uint32_t offset, uint32_t number, const char *file)
{
	const struct code_line *last =
		lines->len ? &g_array_index(lines, struct code_line, lines->len - 1) : NULL;

	if (last && last->number == number && !strcmp(last->file, file))
		return;

	struct code_line line = { offset, number, g_ref_string_new_intern(file) };

	g_array_append_val(lines, line);
}

const struct code_line *code_entry_line_at(const struct code_entry *entry, uint64_t address)
{
	for (unsigned i = entry->lines && span_contains(entry->span, address) ? entry->lines->len
									      : 0;
	     i--;) {
		const struct code_line *line = &g_array_index(entry->lines, struct code_line, i);

		if (line->offset <= address - entry->span.start)
			return line->number ? line : NULL;
	}
	return NULL;
}
