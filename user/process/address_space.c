#include "user/process/address_space.h"

#include <unistd.h>

#include "vmmap/range_map.h"

#define DELETED " (deleted)"
#define MAX_IFUNC_SLOTS 4096

static void clear_mapping(void *mapping)
{
	g_free(((struct mapping *)mapping)->path);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	return range_map_find(space->mappings, address);
}

/* Reading the file where it will do spares the target page faults, and works after its end. */
static bool read_target(struct target *target, uint64_t address, void *into, size_t size)
{
	struct address_space *space = (struct address_space *)target;
	const struct range *next = range_map_next(space->mappings, address);
	const struct mapping *near = next ? next->value : NULL;

	if (near && near->code.object &&
	    object_read_constant(near->code.object, address - near->bias, into, size))
		return true;
	if (space->memory_fd < 0)
		space->memory_fd = procfs_open_memory(space->identity->pid);
	return pread(space->memory_fd, into, size, (off_t)address) == (ssize_t)size;
}

static struct span shifted(struct span span, uint64_t bias)
{
	return (struct span){ span.start + bias, span.end + bias };
}

static bool next_mapping(struct target *target, uint64_t address, struct target_mapping *found)
{
	const struct range *range =
		range_map_next(((struct address_space *)target)->mappings, address);

	if (!range)
		return false;

	const struct mapping *mapping = range->value;
	const struct object *object = mapping->code.object;

	*found = (struct target_mapping){ .span = range->span, .path = mapping->path };
	if (object) {
		found->is_elf = true;
		found->bias = mapping->bias;
		found->image = shifted(object->image, mapping->bias);
		found->data = shifted(object->data, mapping->bias);
	}
	return true;
}

static bool find_symbol(struct target *target, uint64_t address, enum symbol_scope scope,
			const char *name, struct span *found)
{
	const struct mapping *mapping = address_space_find((struct address_space *)target, address);

	if (!mapping || !mapping->code.object ||
	    !symbol_table_find(mapping->code.object->symbols, scope, name, found))
		return false;
	*found = shifted(*found, mapping->bias);
	return true;
}

static int open_file(struct target *target, const char *path)
{
	return identity_open_file(((struct address_space *)target)->identity, path);
}

void address_space_init(struct address_space *space, const struct identity *identity,
			struct object_cache *objects, const struct address_space *parent)
{
	*space = (struct address_space){
		.target = { read_target, next_mapping, find_symbol, open_file },
		.identity = identity,
		.objects = objects,
		.mappings =
			parent ? range_map_copy(parent->mappings) : range_map_new(clear_mapping),
		.memory_fd = -1,
	};
}

void address_space_clear(struct address_space *space)
{
	range_map_free(space->mappings);
	if (space->memory_fd >= 0)
		close(space->memory_fd);
}

static struct mapped_code find_code(struct address_space *space,
				    const struct mapping_report *report)
{
	struct mapped_code code = { 0 };

	/* A 32-bit process has another vDSO than the profiler. */
	if (!report->inode && !strcmp(report->path, "[vdso]") && report->span.start > UINT32_MAX)
		return object_cache_vdso(space->objects);

	int fd = report->inode ? identity_open_mapped_file(space->identity, report) : -1;

	if (fd >= 0) {
		code = object_cache_code(space->objects, fd, report->file_offset,
					 report->span.end - report->span.start);
		close(fd);
	}
	return code;
}

static char *display_path(const struct mapping_report *report)
{
	size_t length = strlen(report->path);

	if (!report->inode && strcmp(report->path, "[vdso]") != 0)
		return g_strdup("");
	if (g_str_has_suffix(report->path, DELETED))
		length -= strlen(DELETED);
	return g_strndup(report->path, length);
}

bool address_space_add(struct address_space *space, const struct mapping_report *report)
{
	const struct range *old = range_map_next(space->mappings, report->span.start);
	struct mapping mapping = {
		.span = report->span,
		.path = display_path(report),
		.file_offset = report->file_offset,
	};

	/* A JIT that keeps its pages either writable or executable reports them over and over. */
	if (!*mapping.path && old && !*((struct mapping *)old->value)->path &&
	    old->span.start <= report->span.start && old->span.end >= report->span.end) {
		clear_mapping(&mapping);
		return false;
	}

	mapping.code = find_code(space, report);
	if (mapping.code.object) {
		const struct segment *segment = mapping.code.segment;
		uint64_t object_offset = report->file_offset - mapping.code.object_start;

		mapping.bias = (report->span.start - object_offset) -
			       (segment->span.start - segment->file_offset);
	}
	range_map_insert(space->mappings, report->span, g_rc_box_dup(sizeof(mapping), &mapping));
	return true;
}

static void add_if_anonymous(void *space, const struct mapping_report *report)
{
	if (!report->inode)
		address_space_add(space, report);
}

void address_space_recheck_anonymous(struct address_space *space)
{
	struct range_map *old = space->mappings;

	space->mappings = range_map_new(clear_mapping);
	for (const struct range *r = range_map_next(old, 0); r;
	     r = range_map_next(old, r->span.end)) {
		if (*((struct mapping *)r->value)->path)
			range_map_insert(space->mappings, r->span, g_rc_box_acquire(r->value));
	}
	procfs_list_code(space->identity->pid, add_if_anonymous, space);
	range_map_free(old);
}

/* A stripped libc has no symbol for the memset that it runs, only one for the function that chose.
 */
const char *address_space_ifunc_name(struct address_space *space, uint64_t address)
{
	const struct mapping *mapping = address_space_find(space, address);
	const struct ifunc_slot *slots;
	size_t count;

	if (!mapping || !mapping->code.object)
		return NULL;
	slots = symbol_table_ifunc_slots(mapping->code.object->symbols, &count);
	for (size_t i = 0; i < MIN(count, MAX_IFUNC_SLOTS); i++) {
		uint64_t chosen;

		if (read_target(&space->target, slots[i].address + mapping->bias, &chosen,
				sizeof(chosen)) &&
		    chosen == address)
			return slots[i].name;
	}
	return NULL;
}
