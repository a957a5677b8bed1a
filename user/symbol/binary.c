#include "user/symbol/binary.h"

static bool has_dwarf(const struct object *object)
{
	return object && object_has_section(object, ".debug_info");
}

struct binary *binary_new(struct object *object)
{
	if (!object)
		return NULL;

	struct binary *binary = g_new0(struct binary, 1);

	binary->object = object;
	binary->symbols = symbol_table_new(object);
	return binary;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	g_datalist_clear(&binary->memos);
	object_free(binary->shared_dwarf);
	symbol_table_free(binary->symbols);
	object_free(binary->debug_file);
	object_free(binary->object);
	g_free(binary);
}

static void find_dwarf(struct binary *binary, struct debug_files *files, int root_fd)
{
	const struct object *source =
		has_dwarf(binary->debug_file) ? binary->debug_file : binary->object;

	if (!has_dwarf(source))
		return;
	binary->dwarf = source;
	binary->shared_dwarf = debug_files_find_shared(files, source, root_fd);
}

const char *binary_load_names(struct binary *binary, struct debug_files *files,
			      enum dwarf_use dwarf, struct object_place place)
{
	struct symbol unused;

	if (binary->is_loaded)
		return NULL;
	binary->is_loaded = true;

	if (!has_dwarf(binary->object) || !object_has_section(binary->object, ".symtab"))
		binary->debug_file = debug_files_find(files, binary->object, place)
					     ?: debug_files_unpack_mini(binary->object);
	if (binary->debug_file)
		symbol_table_add_debug_file(binary->symbols, binary->debug_file);
	symbol_table_function_at(binary->symbols, 0, &unused); /* reads the tables */

	binary->has_names = object_is_unchanged(binary->object) &&
			    (!binary->debug_file || object_is_unchanged(binary->debug_file));
	binary->dwarf_use = dwarf;
	if (binary->has_names && dwarf != DWARF_UNUSED)
		find_dwarf(binary, files, place.root_fd);
	return binary->has_names ? NULL : "has no names: it was changed before they were read";
}

bool binary_function_at(struct binary *binary, uint64_t address, struct symbol *found)
{
	return binary->has_names && symbol_table_function_at(binary->symbols, address, found);
}
