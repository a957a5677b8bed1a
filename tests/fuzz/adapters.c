/* The input is the memory of V8, of CPython and of a described VM. Every symbol is found in it. */
#include "tests/fuzz/input_target.h"
#include "vmmap/adapter/frame_ahead.h"
#include "vmmap/cpython/adapter.h"
#include "vmmap/cpython/function.h"
#include "vmmap/described/adapter.h"
#include "vmmap/v8/adapter.h"

static void try_adapter(const struct vm_adapter *adapter, struct target *target)
{
	struct vm *vm =
		adapter->recognise(target, &(struct target_mapping){ { 1, UINT32_MAX }, "" });
	struct vm_activity activity;
	struct vm_reading reading;

	read_input(target, 0, &reading, sizeof(reading));
	if (vm && !adapter->attach(vm) && adapter->decode(vm, &reading, &activity))
		touch(activity.tag);

	g_autofree char *raw = g_strndup((const char *)input, input_size);
	struct vm_name name = vm_code_map_name(vm, raw);

	g_free(name.function);
	g_free(name.file);
	vm_free(vm);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct target target = input_as_target(data, size);
	struct vm_function_copy copy = { 0,
					 { data, data, data, data },
					 { size, size, size, size } };
	const struct cpython_layout layout = { .code.first_line = 4,
					       .text = { 0, 1, 5 },
					       .bytes = { 8, 12 } };

	if (!size)
		return 0;
	try_adapter(&v8_adapter, &target);
	try_adapter(&cpython_adapter, &target);
	try_adapter(&described_adapter, &target);
	frame_ahead(&target, (struct span){ 0, size }, data[0] % size);

	struct code_entry *entry = cpython_read_function(&layout, &copy);

	g_clear_pointer(&entry, code_entry_release);
	return 0;
}
