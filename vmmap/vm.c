#include "vmmap/vm.h"

#include <glib.h>

#include "vmmap/dart/adapter.h"

static const struct vm_adapter *const adapters[] = {
	&dart_adapter,
};

struct vm *vm_recognise(struct target *target)
{
	struct target_mapping mapping;

	for (uint64_t at = 0; target->next_mapping(target, at, &mapping); at = mapping.span.end) {
		for (size_t i = 0; i < G_N_ELEMENTS(adapters); i++) {
			struct vm *vm = adapters[i]->recognise(target, &mapping);

			if (vm)
				return vm;
		}
	}
	return NULL;
}

void vm_free(struct vm *vm)
{
	if (!vm)
		return;
	g_free(vm->description);
	vm->adapter->free(vm);
}
