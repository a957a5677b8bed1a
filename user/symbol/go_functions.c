#include "user/symbol/go_functions.h"

#define MAGIC_OF_1_18 0xfffffff0
#define MAGIC_OF_1_20 0xfffffff1

/* runtime.pcHeader. Its offsets count from its own start. */
struct header {
	uint32_t magic;
	uint8_t padding[2], instruction_size, pointer_size;
	uint64_t function_count, file_count, text_start;
	uint64_t names, units, files, pc_tables, functions;
};

/* runtime.functab, with one more after the last; and how the runtime._func it leads to begins. */
struct row {
	uint32_t start, offset;
};

static bool read_at(const Elf_Data *data, uint64_t offset, void *into, size_t size)
{
	if (offset > data->d_size || size > data->d_size - offset)
		return false;
	memcpy(into, (const char *)data->d_buf + offset, size);
	return true;
}

void go_list_functions(const struct object *object, symbol_fn *report, void *context)
{
	GElf_Shdr section;
	const Elf_Data *data = elf_rawdata(object_section(object, ".gopclntab", &section), NULL);
	struct header header;

	if (!data || !read_at(data, 0, &header, sizeof(header)) || header.pointer_size != 8 ||
	    !header.text_start || (header.magic != MAGIC_OF_1_18 && header.magic != MAGIC_OF_1_20))
		return;

	const char *bytes = data->d_buf, *last_nul = memrchr(bytes, '\0', data->d_size);
	struct row rows[2], function;

	for (uint64_t i = 0; i < header.function_count; i++) {
		if (!read_at(data, header.functions + i * sizeof(*rows), rows, sizeof(rows)) ||
		    !read_at(data, header.functions + rows[0].offset, &function,
			     sizeof(function)) ||
		    !last_nul || header.names + function.offset >= (uint64_t)(last_nul - bytes) ||
		    rows[1].start <= rows[0].start)
			return;
		report(context,
		       &(struct symbol){ span_shifted((struct span){ rows[0].start, rows[1].start },
						      header.text_start),
					 bytes + (header.names + function.offset) });
	}
}
