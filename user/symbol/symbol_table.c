#include "user/symbol/symbol_table.h"

#include <glib.h>

#include "user/symbol/go_functions.h"
#include "user/symbol/plt.h"

#define MAX_CALLEE_SIZE 1024
/* A million symbols can share one enormous name. */
#define COMPARED_SIZE 256

struct function {
	uint64_t start;
	uint32_t size;
	uint8_t rank; /* among the names of one address, the lowest wins */
	bool is_resolver;
	const char *name;
};

struct symbol_table {
	const struct object *object;
	Elf *debug_elf; /* or NULL */
	GStringChunk *made_names;
	GArray *functions;		   /* by address, one for each; NULL until needed */
	GArray *ifunc_slots;		   /* likewise */
	GHashTable *found[SYMBOL_ANY + 1]; /* name to struct span, or to NULL */
};

/* Iterates over the defined symbols of all sections of one type. */
struct cursor {
	Elf *elf;
	GElf_Word type;
	Elf_Scn *section;
	GElf_Shdr header;
	Elf_Data *data;
	int index;
};

static bool next_section(struct cursor *at)
{
	while ((at->section = elf_nextscn(at->elf, at->section))) {
		if (gelf_getshdr(at->section, &at->header) && at->header.sh_type == at->type &&
		    (at->data = elf_getdata(at->section, NULL)))
			return true;
	}
	return false;
}

static const char *next_symbol(struct cursor *at, GElf_Sym *symbol)
{
	/* ELF allows one table of each type. */
	if (!at->data && !next_section(at))
		return NULL;
	while (gelf_getsym(at->data, at->index++, symbol)) {
		const char *name = elf_strptr(at->elf, at->header.sh_link, symbol->st_name);

		if (name && *name && symbol->st_shndx != SHN_UNDEF)
			return name;
	}
	return NULL;
}

struct symbol_table *symbol_table_new(const struct object *object)
{
	struct symbol_table *table = g_new0(struct symbol_table, 1);

	table->object = object;
	table->made_names = g_string_chunk_new(1024);
	for (size_t i = 0; i < G_N_ELEMENTS(table->found); i++)
		table->found[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return table;
}

void symbol_table_add_debug_file(struct symbol_table *table, const struct object *debug_file)
{
	table->debug_elf = debug_file->elf;
}

void symbol_table_free(struct symbol_table *table)
{
	g_string_chunk_free(table->made_names);
	g_clear_pointer(&table->functions, g_array_unref);
	g_clear_pointer(&table->ifunc_slots, g_array_unref);
	for (size_t i = 0; i < G_N_ELEMENTS(table->found); i++)
		g_hash_table_unref(table->found[i]);
	g_free(table);
}

/* Prefers the name that programs call: "read" to "__read" or "read@VERSION", and global to local.
 */
static uint8_t rank(const GElf_Sym *symbol, const char *name)
{
	return 4 * (name[0] != '_'   ? 0
		    : name[1] != '_' ? 1
				     : 2) +
	       2 * !!memchr(name, '@', strnlen(name, COMPARED_SIZE)) +
	       (GELF_ST_BIND(symbol->st_info) == STB_LOCAL);
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if ((a->size > 1) != (b->size > 1))
		return a->size > 1 ? -1 : 1;
	if (a->rank != b->rank)
		return a->rank - b->rank;
	return (int)(strnlen(a->name, COMPARED_SIZE) - strnlen(b->name, COMPARED_SIZE))
		       ?: strncmp(a->name, b->name, COMPARED_SIZE);
}

static void add_functions(struct symbol_table *table, Elf *elf, GElf_Word section_type)
{
	struct cursor at = { .elf = elf, .type = section_type };
	GElf_Sym symbol;

	for (const char *name; (name = next_symbol(&at, &symbol));) {
		int type = GELF_ST_TYPE(symbol.st_info);
		struct function function = {
			.start = symbol.st_value,
			/* With no size, as the signal trampoline has, it names its first byte. */
			.size = CLAMP(symbol.st_size, 1, UINT32_MAX),
			.rank = rank(&symbol, name),
			.is_resolver = type == STT_GNU_IFUNC,
			.name = name,
		};

		if (type == STT_FUNC || type == STT_GNU_IFUNC)
			g_array_append_val(table->functions, function);
	}
}

static void sort_functions(struct symbol_table *table)
{
	g_array_sort(table->functions, compare_functions);

	struct function *all = (struct function *)table->functions->data;
	unsigned kept = 0;

	for (unsigned i = 0; i < table->functions->len; i++) {
		/* Aliases go, and so do labels inside a function. */
		if (!kept ||
		    (all[i].start != all[kept - 1].start &&
		     (all[i].size > 1 || all[i].start - all[kept - 1].start >= all[kept - 1].size)))
			all[kept++] = all[i];
	}
	g_array_set_size(table->functions, kept);
}

static const struct function *find_function(const struct symbol_table *table, uint64_t address)
{
	const struct function *all = (struct function *)table->functions->data;
	size_t low = 0, high = table->functions->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address - all[low - 1].start < all[low - 1].size ? &all[low - 1] : NULL;
}

static void add_go_function(void *functions, const struct symbol *symbol)
{
	struct function function = { .start = symbol->span.start,
				     .size = symbol->span.end - symbol->span.start,
				     .name = symbol->name };

	g_array_append_val(functions, function);
}

struct stub_list {
	struct symbol_table *table;
	GArray *functions;
};

static void add_stub(void *context, const struct plt_stub *stub)
{
	struct stub_list *list = context;
	const struct function *resolver =
		stub->callee ? NULL : find_function(list->table, stub->resolver);

	if (!stub->callee && !resolver)
		return;

	g_autofree char *name =
		g_strdup_printf("%.*s" PLT_SUFFIX, MAX_CALLEE_SIZE, stub->callee ?: resolver->name);
	struct function function = {
		.start = stub->address,
		.size = stub->size,
		.name = g_string_chunk_insert(list->table->made_names, name),
	};

	g_array_append_val(list->functions, function);
}

static const struct function *function_at(struct symbol_table *table, uint64_t address)
{
	if (table->functions)
		return find_function(table, address);

	g_autoptr(GArray) stubs = g_array_new(FALSE, FALSE, sizeof(struct function));

	table->functions = g_array_new(FALSE, FALSE, sizeof(struct function));
	add_functions(table, table->object->elf, SHT_SYMTAB);
	add_functions(table, table->object->elf, SHT_DYNSYM);
	add_functions(table, table->debug_elf, SHT_SYMTAB);
	if (!table->debug_elf && !object_has_section(table->object, ".symtab"))
		go_list_functions(table->object, add_go_function, table->functions);
	sort_functions(table);
	plt_list_stubs(table->object, add_stub, &(struct stub_list){ table, stubs });
	g_array_append_vals(table->functions, stubs->data, stubs->len);
	sort_functions(table);
	return find_function(table, address);
}

bool symbol_table_function_at(struct symbol_table *table, uint64_t address, struct symbol *found)
{
	const struct function *function = function_at(table, address);

	if (function)
		*found = (struct symbol){ { function->start, function->start + function->size },
					  function->name };
	return function;
}

static struct span *search(Elf *elf, GElf_Word section_type, const char *wanted)
{
	struct cursor at = { .elf = elf, .type = section_type };
	GElf_Sym symbol;

	for (const char *name; (name = next_symbol(&at, &symbol));) {
		struct span span = { symbol.st_value, symbol.st_value + symbol.st_size };

		if (!strcmp(name, wanted))
			return g_memdup2(&span, sizeof(span));
	}
	return NULL;
}

bool symbol_table_find(struct symbol_table *table, enum symbol_scope scope, const char *name,
		       struct span *found)
{
	struct span *span;

	if (!g_hash_table_lookup_extended(table->found[scope], name, NULL, (void **)&span)) {
		span = search(table->object->elf, SHT_DYNSYM, name);
		if (!span && scope == SYMBOL_ANY)
			span = search(table->object->elf, SHT_SYMTAB, name)
				       ?: search(table->debug_elf, SHT_SYMTAB, name);
		g_hash_table_insert(table->found[scope], g_strdup(name), span);
	}
	if (span)
		*found = *span;
	return span;
}

static void add_ifunc_slots(struct symbol_table *table, Elf_Data *relocations)
{
	GElf_Rela relocation;

	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		if (GELF_R_TYPE(relocation.r_info) != R_X86_64_IRELATIVE)
			continue;

		const struct function *resolver = function_at(table, relocation.r_addend);

		if (resolver && resolver->is_resolver)
			g_array_append_val(
				table->ifunc_slots,
				((struct ifunc_slot){ relocation.r_offset, resolver->name }));
	}
}

const struct ifunc_slot *symbol_table_ifunc_slots(struct symbol_table *table, size_t *count)
{
	if (!table->ifunc_slots) {
		table->ifunc_slots = g_array_new(FALSE, FALSE, sizeof(struct ifunc_slot));
		for (struct cursor at = { .elf = table->object->elf, .type = SHT_RELA };
		     next_section(&at);)
			add_ifunc_slots(table, at.data);
	}
	*count = table->ifunc_slots->len;
	return (const struct ifunc_slot *)table->ifunc_slots->data;
}
