#include "user/vms/recognition.h"

#define MEMO_KEY "recognised VMs"

struct recognition {
	uint32_t adapters;
	uint64_t code_addresses[MAX_ADAPTERS];
};

static const struct recognition *recognition_of(struct binary *binary)
{
	struct recognition *known = g_datalist_get_data(binary_memos(binary), MEMO_KEY);

	if (known)
		return known;
	known = g_new0(struct recognition, 1);
	/* No adapter knows the layouts of another processor or word size. */
	for (unsigned i = 0; vm_adapters[i] && object_is_native(binary_object(binary)); i++)
		known->adapters |=
			vm_adapters[i]->recognise(binary_file(binary), &known->code_addresses[i])
			<< i;
	g_datalist_set_data_full(binary_memos(binary), MEMO_KEY, known, g_free);
	return known;
}

uint32_t recognise_vms(struct binary *binary, struct span code)
{
	const struct recognition *known = recognition_of(binary);
	uint32_t adapters = known->adapters;

	for (unsigned i = 0; vm_adapters[i]; i++) {
		if (known->code_addresses[i] && !span_contains(code, known->code_addresses[i]))
			adapters &= ~(1U << i);
	}
	return adapters;
}
