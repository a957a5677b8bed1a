#include "vmmap/vm.h"

#include <elf.h>

#include "vmmap/cpython/adapter.h"
#include "vmmap/dart/adapter.h"
#include "vmmap/described/adapter.h"
#include "vmmap/frame_ahead.h"
#include "vmmap/processor.h"
#include "vmmap/v8/adapter.h"

#define PLAIN_WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=.,:/@%"

static const struct vm_adapter *const adapters[] = {
	&described_adapter,
	&dart_adapter,
	&v8_adapter,
	&cpython_adapter,
};

struct vm *vm_recognise(struct target *target)
{
	struct target_mapping mapping;

	for (uint64_t at = 0; target->next_mapping(target, at, &mapping); at = mapping.span.end) {
		for (size_t i = 0; !mapping.is_foreign && i < G_N_ELEMENTS(adapters); i++) {
			struct vm *vm = adapters[i]->recognise(target, &mapping);

			if (vm)
				return vm;
		}
	}
	return NULL;
}

static bool knows_processor(const struct vm *vm)
{
	return !vm->adapter->reads_x86_code || processor.elf_machine == EM_X86_64;
}

const char *vm_attach(struct vm *vm)
{
	vm->is_unsupported = !knows_processor(vm);
	return vm->is_unsupported ? "it can be read only on x86-64" : vm->adapter->attach(vm);
}

void vm_free(struct vm *vm)
{
	if (!vm)
		return;
	g_free(vm->description);
	vm->adapter->free(vm);
}

struct span vm_managed_code(const struct vm *vm, const struct target_mapping *mapping)
{
	if (vm && vm->adapter->managed_code)
		return vm->adapter->managed_code(vm, mapping);
	return vm && !mapping->is_elf ? mapping->span : (struct span){ 0 };
}

struct vm_name vm_code_map_name(const struct vm *vm, const char *raw)
{
	if (vm && vm->adapter->code_map_name)
		return vm->adapter->code_map_name(vm, raw);
	return (struct vm_name){ .function = g_strdup(raw) };
}

enum vm_frame vm_frame_at(const struct vm *vm, struct target *target, struct span function,
			  uint64_t address, bool is_in_call)
{
	if (vm && vm->adapter->frame_at && knows_processor(vm))
		return vm->adapter->frame_at(vm, function, address);
	return frame_ahead(target, function, address + is_in_call);
}

char *vm_shell_words(char *const *words)
{
	GString *line = g_string_new(NULL);

	for (char *const *word = words; *word; word++) {
		bool is_plain = **word && !(*word)[strspn(*word, PLAIN_WORD_CHARACTERS)];
		g_autofree char *quoted = is_plain ? NULL : g_shell_quote(*word);

		g_string_append_printf(line, "%s%s", word == words ? "" : " ", quoted ?: *word);
	}
	return g_string_free(line, FALSE);
}
