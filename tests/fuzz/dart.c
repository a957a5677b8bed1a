/* The input is a Dart VM's memory, all at once its code, its names and its data; and dartvm.sym. */
#include "tests/fuzz/fuzz.h"
#include "vmmap/dart/frames.h"
#include "vmmap/dart/symbol_file.h"
#include "vmmap/dart/tables.h"

static const uint8_t *input;
static size_t input_size;

/* The input repeats through the address space, so that small numbers are good pointers. */
static bool read_input(struct target *target, uint64_t address, void *into, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)into)[i] = input[(address + i) % input_size];
	return true;
}

static bool next_mapping(struct target *target, uint64_t address, struct target_mapping *found)
{
	*found = (struct target_mapping){ .span = { 1, UINT32_MAX } };
	return true;
}

static void remember(struct target *target, uint64_t address, const char *key, void *value,
		     void (*clear)(void *value))
{
}

static void *recall(struct target *target, uint64_t address, const char *key)
{
	return NULL;
}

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
	struct target target = { .read = read_input,
				 .next_mapping = next_mapping,
				 .remember = remember,
				 .recall = recall };
	struct target_mapping binary = { .span = { 2 * size, 3 * size },
					 .image = { 0, 3 * size },
					 .data = { size, 2 * size } };
	struct dart_layout layout = { 0 };
	struct dart_tables *tables = NULL;

	if (!size)
		return 0;
	input = data;
	input_size = size;
	dart_find_thread_slot(&target, binary.span, &layout);
	dart_find_thread_fields(&target, binary.span, &layout);
	dart_frame_at(&target, binary.span, binary.span.end - 1 - data[0] % size);
	dart_trampoline_rule(&target, data[0]);
	dart_function_start(&target, 1 << 20);
	if (!dart_tables_read(&target, &binary, 8, &tables))
		touch(dart_tag_name(tables, data[0]));
	dart_tables_free(tables);
	read_symbol_file();
	return 0;
}
