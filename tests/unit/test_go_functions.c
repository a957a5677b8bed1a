#include "tests/unit/suite.h"
#include "vmmap/go/functions.h"

#define TEXT_START 0x401000

/* A header, the rows of one function and of its end, the function, and its name. */
static struct {
	uint32_t magic;
	uint8_t sizes[4];
	uint64_t function_count, file_count, text_start, names, unused[3], functions;
	uint32_t rows[4], function[2];
	char name[16];
} table = { 0xfffffff1,
	    { 0, 0, 1, 8 },
	    1,
	    .names = 96,
	    .functions = 72,
	    .rows = { 0x10, 16, 0x30 },
	    .function = { 0x10, 0 },
	    .name = "main.work" };

static const void *read_section(struct target_file *file, const char *name, size_t *size)
{
	*size = sizeof(table);
	return &table;
}

static bool find_section(struct target_file *file, const char *name, struct span *found)
{
	*found = (struct span){ TEXT_START, TEXT_START + 0x1000 };
	return !strcmp(name, ".text");
}

static void describe(void *text, struct span span, const char *name)
{
	g_string_append_printf(text, "%s %x-%x", name, (unsigned)span.start, (unsigned)span.end);
}

static char *listed(uint64_t text_start)
{
	struct target_file file = { .find_section = find_section, .read_section = read_section };
	GString *text = g_string_new(NULL);

	table.text_start = text_start;
	go_list_functions(&file, describe, text);
	return g_string_free(text, FALSE);
}

static void functions_count_from_the_header_s_start_or_else_from_the_text(void **state)
{
	assert_text(listed(0x500000), "main.work 500010-500030");
	assert_text(listed(0), "main.work 401010-401030");
}

SUITE(cmocka_unit_test(functions_count_from_the_header_s_start_or_else_from_the_text))
