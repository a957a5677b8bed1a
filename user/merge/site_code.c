#include "user/merge/site_code.h"

#include "vmmap/processor.h"

enum vm_frame site_frame_state(struct sites *sites, struct site *site, bool is_in_call)
{
	if (site->frame_state == VM_FRAME_UNKNOWN && site->function.end)
		site->frame_state = vm_frame_at(sites->vm, &sites->live->target, site->function,
						site->address, is_in_call);
	return site->frame_state;
}

bool site_ends_call(struct sites *sites, struct site *site)
{
	if (site->call == CALL_UNCHECKED) {
		const struct mapping *mapping =
			address_space_find(sites->live->space, site->address);
		uint8_t bytes[MAX_CALL_SIZE];
		/* Generated code may have changed, and VMs forge return addresses. */
		bool is_absent =
			!site->is_managed && mapping && mapping->code.binary &&
			object_read_constant(mapping->code.binary->object,
					     site->address - mapping->bias + 1 - sizeof(bytes),
					     bytes, sizeof(bytes)) &&
			!processor_ends_with_call(bytes);

		site->call = is_absent ? CALL_ABSENT : CALL_ENDS_HERE;
	}
	return site->call == CALL_ENDS_HERE;
}

bool site_ends_live_call(struct sites *sites, struct site *site)
{
	struct target *target = &sites->live->target;
	uint8_t bytes[MAX_CALL_SIZE];

	if (site->live_call == CALL_UNCHECKED)
		site->live_call = target->read(target, site->address + 1 - sizeof(bytes), bytes,
					       sizeof(bytes)) &&
						  !processor_ends_with_call(bytes)
					  ? CALL_ABSENT
					  : CALL_ENDS_HERE;
	return site->live_call == CALL_ENDS_HERE;
}
