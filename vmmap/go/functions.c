#include "vmmap/go/functions.h"

#include <string.h>

/*
 * The magic numbers are in src/internal/abi/symtab.go, and in older versions of Go in
 * src/debug/gosym/pclntab.go.
 */
#define MAGIC_OF_1_18 0xfffffff0
#define MAGIC_OF_1_20 0xfffffff1

/*
 * This is pcHeader, of src/runtime/symtab.go. Its offsets count from its own start. Go 1.26 leaves
 * `text_start` zero.
 */
struct header {
	uint32_t magic;
	uint8_t padding[2], instruction_size, pointer_size;
	uint64_t function_count, file_count, text_start;
	uint64_t names, units, files, pc_tables, functions;
};

/*
 * This is functab, of the same file, and one more follows the last. The _func that it leads to, of
 * src/runtime/runtime2.go, begins in the same way: with the start, and the offset of the name.
 */
struct row {
	uint32_t start, offset;
};

struct table {
	const char *bytes;
	size_t size;
};

static bool read_at(struct table table, uint64_t offset, void *into, size_t size)
{
	if (offset > table.size || size > table.size - offset)
		return false;
	memcpy(into, table.bytes + offset, size);
	return true;
}

void go_list_functions(struct target_file *file, function_fn *report, void *context)
{
	struct table table;
	struct header header;

	table.bytes = file->read_section(file, GO_TABLE_SECTION, &table.size);
	if (!table.bytes || !read_at(table, 0, &header, sizeof(header)) ||
	    header.pointer_size != 8 ||
	    (header.magic != MAGIC_OF_1_18 && header.magic != MAGIC_OF_1_20))
		return;

	struct span text = { header.text_start };

	/* From Go 1.26 the header leaves the start out. */
	if (!text.start && !file->find_section(file, ".text", &text))
		return;

	const char *last_nul = memrchr(table.bytes, '\0', table.size);
	struct row rows[2], function;

	for (uint64_t i = 0; i < header.function_count; i++) {
		if (!read_at(table, header.functions + i * sizeof(*rows), rows, sizeof(rows)) ||
		    !read_at(table, header.functions + rows[0].offset, &function,
			     sizeof(function)) ||
		    !last_nul ||
		    header.names + function.offset >= (uint64_t)(last_nul - table.bytes) ||
		    rows[1].start <= rows[0].start)
			return;
		report(context,
		       span_shifted((struct span){ rows[0].start, rows[1].start }, text.start),
		       table.bytes + (header.names + function.offset));
	}
}
