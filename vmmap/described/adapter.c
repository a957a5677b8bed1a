/* Any VM that describes itself through libvmmap. */
#include "vmmap/described/adapter.h"

#include "vmmap/lib/description.h"

/* Linux maps nothing below this, so a smaller tag cannot be the address of an entry. */
#define LOWEST_ADDRESS 65536

struct described_vm {
	struct vm vm;
	struct vmmap_description description;
};

static bool recognise(struct target_file *file, uint64_t *code_address)
{
	struct span unused;

	return file->find_section(file, VMMAP_SECTION, &unused);
}

static bool is_name(const char name[VMMAP_NAME_SIZE])
{
	return *name && memchr(name, '\0', VMMAP_NAME_SIZE);
}

static bool is_sound(const struct vmmap_description *description)
{
	if (!description->tag_count || description->tag_count > VMMAP_MAX_TAGS)
		return false;
	for (uint32_t i = 0; i < description->tag_count; i++) {
		if (!is_name(description->tag_names[i]))
			return false;
	}
	return is_name(description->name) && description->tag.exists &&
	       vmmap_frames_are_complete(&description->frames);
}

static struct vm_path in_thread(struct vmmap_field field)
{
	return field.exists ? VM_PATH(VM_FROM_THREAD, field.offset) : (struct vm_path){ VM_UNUSED };
}

/* A process may hold several copies of the library, of which one is in use. Zero if none is. */
static uint64_t find_description(struct target *target, uint32_t *version)
{
	struct target_mapping mapping;
	struct span section;

	for (uint64_t at = 0; target->next_mapping(target, at, &mapping); at = mapping.span.end) {
		if (mapping.file &&
		    mapping.file->find_section(mapping.file, VMMAP_SECTION, &section) &&
		    target->read(target, section.start + mapping.bias, version, sizeof(*version)) &&
		    *version)
			return section.start + mapping.bias;
	}
	return 0;
}

static int attach(struct vm *vm)
{
	static const uint8_t flags_of_growth[] = {
		[VMMAP_GROWS_UP] = VM_FRAMES_RISE, [VMMAP_GROWS_DOWN] = VM_FRAMES_FALL
	};
	struct described_vm *self = (struct described_vm *)vm;
	struct vmmap_description *description = &self->description;
	const struct vmmap_frames *frames = &description->frames;
	uint64_t address = find_description(vm->target, &description->version);

	if (!address)
		return fail_because(&vm->problem, EAGAIN, "it has not called vmmap_describe()");
	if (description->version != VMMAP_VERSION)
		return fail_because(
			&vm->problem, ENOTSUP,
			"its description is of a later version, which takes a newer vmprof-bpf");
	if (!vm->target->read(vm->target, address, description, sizeof(*description)) ||
	    !is_sound(description))
		return fail_because(&vm->problem, ENOTSUP, "its description is damaged");

	vm->descriptor = (struct vm_descriptor){
		.thread = VM_PATH(VM_FROM_THREAD_POINTER, description->thread_slot),
		.words = { in_thread(description->tag) },
		.exits = { { in_thread(description->exit_frame) } },
		.list = {
			.innermost = in_thread(frames->innermost),
			.innermost_pc = in_thread(frames->innermost_pc),
			.caller = frames->caller.offset,
			.pc = frames->pc.offset,
			.anchor = frames->anchor.offset,
			.flags = frames->innermost.exists ? flags_of_growth[frames->growth] : 0,
		},
	};
	vm->name = description->name;
	vm->description = g_strconcat(description->name, " (libvmmap)", NULL);
	vm->managed_tag = description->tag_names[0];
	return 0;
}

static bool decode(struct vm *vm, const struct vm_reading *reading, struct vm_activity *activity)
{
	const struct vmmap_description *description = &((struct described_vm *)vm)->description;
	uint64_t tag = reading->words[0], entry = tag & ~VMMAP_RUNTIME_BIT;

	if (tag < description->tag_count) {
		*activity = (struct vm_activity){ tag ? VM_WORKS : VM_RUNS_MANAGED_CODE,
						  description->tag_names[tag] };
		return true;
	}
	*activity = (struct vm_activity){ VM_RUNS_ENTRY,
					  tag & VMMAP_RUNTIME_BIT ? "Runtime" : "Native", entry };
	return entry >= LOWEST_ADDRESS;
}

const struct vm_adapter described_adapter = {
	.name = "libvmmap",
	.size = sizeof(struct described_vm),
	.recognise = recognise,
	.attach = attach,
	.decode = decode,
};
