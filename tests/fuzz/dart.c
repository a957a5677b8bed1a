/* The input is a Dart VM's memory, all at once its code, its names and its data; and dartvm.sym. */
#include "tests/fuzz/input_target.h"
#include "vmmap/dart/frames.h"
#include "vmmap/dart/symbol_file.h"
#include "vmmap/dart/tables.h"

static void read_symbol_file(void)
{
	int fd = input_as_file(input, input_size);
	struct dart_symbol_file *file = dart_symbol_file_read(fd);

	for (uint64_t address = 0; file && address < 256; address += 16)
		touch(dart_symbol_file_find(file, address));
	g_clear_pointer(&file, g_rc_box_release);
	close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct target target = input_as_target(data, size);
	struct target_mapping binary = { .span = { 2 * size, 3 * size },
					 .image = { 0, 3 * size },
					 .data = { size, 2 * size } };
	struct dart_layout layout = { 0 };
	struct dart_tables *tables = NULL;
	const char *problem;

	if (!size)
		return 0;
	dart_find_thread_slot(&target, binary.span, &layout, &problem);
	dart_find_thread_fields(&target, binary.span, &layout, &problem);
	dart_frame_shape(&target, &layout, binary.span, binary.span.end - 1 - data[0] % size,
			 data[0] & 1);
	dart_trampoline_rule(&target, data[0]);
	dart_function_start(&target, 1 << 20);
	if (!dart_tables_read(&target, &binary, 8, &tables, &problem))
		touch(dart_tag_name(tables, data[0]));
	dart_tables_free(tables);
	read_symbol_file();
	return 0;
}
