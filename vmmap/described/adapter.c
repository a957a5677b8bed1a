/* Any VM that describes itself through libvmmap. */
#include "vmmap/described/adapter.h"

#include "vmmap/lib/description.h"

#define LOWEST_ADDRESS 65536

struct described_vm {
	struct vm vm; /* first, so that the two pointers convert */
	struct vmmap_description description;
};

static struct vm *recognise(struct target *target, const struct target_mapping *mapping)
{
	struct span section;

	if (!target->find_section(target, mapping->span.start, VMMAP_SECTION, &section))
		return NULL;

	struct described_vm *self = g_new0(struct described_vm, 1);

	self->vm =
		(struct vm){ .adapter = &described_adapter, .target = target, .name = "libvmmap" };

	return &self->vm;
}

static void free_vm(struct vm *vm)
{
	g_free(vm);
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
		if (target->find_section(target, mapping.span.start, VMMAP_SECTION, &section) &&
		    target->read(target, section.start, version, sizeof(*version)) && *version)
			return section.start;
	}
	return 0;
}

static const char *attach(struct vm *vm)
{
	static const uint8_t flags_of_growth[] = {
		[VMMAP_GROWS_UP] = VM_FRAMES_RISE, [VMMAP_GROWS_DOWN] = VM_FRAMES_FALL
	};
	struct described_vm *self = (struct described_vm *)vm;
	struct vmmap_description *description = &self->description;
	const struct vmmap_frames *frames = &description->frames;
	uint64_t address = find_description(vm->target, &description->version);

	if (!address)
		return "it has not called vmmap_describe()";
	vm->is_unsupported = true;
	if (description->version != VMMAP_VERSION)
		return "its description is of a later version, which takes a newer vmprof-bpf";
	if (!vm->target->read(vm->target, address, description, sizeof(*description)) ||
	    !is_sound(description))
		return "its description is damaged";
	vm->is_unsupported = false;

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
	return NULL;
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
	.recognise = recognise,
	.free = free_vm,
	.attach = attach,
	.decode = decode,
};
