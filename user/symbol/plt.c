/* Linkers order their stubs differently, but each jumps through a slot that a relocation names. */
#include "user/symbol/plt.h"

#include "vmmap/base/processor.h"

#define STUB_SIZE 16
#define SHORT_STUB_SIZE 8
#define MAX_PLT_SIZE (16 * 1024 * 1024)

static void find_stubs(const struct object *object, const char *section_name, GHashTable *by_slot)
{
	GElf_Shdr header;
	Elf_Scn *section = object_section(object, section_name, &header);
	Elf_Data *data =
		section && header.sh_size <= MAX_PLT_SIZE ? elf_rawdata(section, NULL) : NULL;

	if (!data)
		return;

	uint32_t size = header.sh_entsize == SHORT_STUB_SIZE ? SHORT_STUB_SIZE : STUB_SIZE;
	const uint8_t *bytes = data->d_buf;

	for (size_t at = 0; at + size <= data->d_size; at += size) {
		struct plt_stub stub = { .address = header.sh_addr + at, .size = size };
		uint64_t slot = processor_stub_slot(bytes + at, size, stub.address);

		if (slot)
			g_hash_table_insert(by_slot, GSIZE_TO_POINTER(slot),
					    g_memdup2(&stub, sizeof(stub)));
	}
}

void plt_list_stubs(const struct object *object, plt_stub_fn *report, void *context)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	g_autoptr(GHashTable) by_slot = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	GElf_Shdr header;
	GElf_Rela relocation;

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		find_stubs(object, sections[i], by_slot);

	for (Elf_Scn *at = NULL; (at = object_next_section(object, at, SHT_RELA, &header));) {
		Elf_Data *data = elf_getdata(at, NULL);

		for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
			void *slot = GSIZE_TO_POINTER(relocation.r_offset);
			struct plt_stub *stub = g_hash_table_lookup(by_slot, slot);

			if (!stub)
				continue;
			if (GELF_R_TYPE(relocation.r_info) == processor.ifunc_relocation)
				stub->resolver = relocation.r_addend;
			else
				stub->callee = GELF_R_SYM(relocation.r_info);
			report(context, stub);
			g_hash_table_remove(by_slot, slot);
		}
	}
}
