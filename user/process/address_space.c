#include "user/process/address_space.h"

#include <errno.h>
#include <unistd.h>

#include "user/process/procfs.h"
#include "vmmap/base/range_map.h"

#define DELETED " (deleted)"
#define VDSO "[vdso]"
#define FIRST_RECHECK_SIZE 4096

static void clear_mapping(void *item)
{
	struct mapping *mapping = item;

	g_free((char *)mapping->report.path);
	mapped_code_release(mapping->code);
}

void address_space_init(struct address_space *space, const struct identity *identity,
			struct binary_cache *binaries, const struct address_space *parent)
{
	*space = (struct address_space){
		.identity = identity,
		.binaries = binaries,
		.mappings =
			parent ? range_map_copy(parent->mappings) : range_map_new(clear_mapping),
		.has_unopened_files = true,
		.has_generated_code = parent && parent->has_generated_code,
		.next_recheck_size = FIRST_RECHECK_SIZE,
	};
}

void address_space_clear(struct address_space *space)
{
	range_map_free(space->mappings);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	return range_map_find(space->mappings, address);
}

static char *display_path(const struct mapping_report *report)
{
	size_t length = strlen(report->path);

	if (!report->inode && strcmp(report->path, VDSO) != 0)
		return g_strdup("");
	if (g_str_has_suffix(report->path, DELETED))
		length -= strlen(DELETED);
	return g_strndup(report->path, length);
}

/* An open file's inode number cannot have gone to another. */
static bool shows_same(const struct mapping *old, const struct mapping_report *new)
{
	if (!*new->path || !*old->report.path)
		return !*new->path && !*old->report.path;
	return old->code.binary && object_is_unchanged(old->code.binary->object) &&
	       old->report.inode == new->inode && !strcmp(old->report.path, new->path) &&
	       old->report.span.start - old->report.file_offset ==
		       new->span.start - new->file_offset;
}

static bool insert(struct address_space *space, const struct mapping_report *report)
{
	struct mapping mapping = { .report = *report };
	const struct range *old = range_map_next(space->mappings, report->span.start);
	bool differs = false;

	mapping.report.path = display_path(report);
	/* A JIT that keeps its pages either writable or executable reports them over and over. */
	if (old && old->span.start <= report->span.start && old->span.end >= report->span.end &&
	    shows_same(old->value, &mapping.report)) {
		clear_mapping(&mapping);
		return false;
	}
	for (; old && old->span.start < report->span.end;
	     old = range_map_next(space->mappings, old->span.end)) {
		const struct mapping *before = old->value;
		bool is_same = shows_same(before, &mapping.report);

		differs |= !is_same;
		mapping.replaces_file |= before->replaces_file || (!is_same && before->code.binary);
	}

	space->has_unopened_files |= *mapping.report.path;
	space->has_generated_code |= !*mapping.report.path && report->span.start <= INT64_MAX;
	range_map_insert(space->mappings, report->span, g_rc_box_dup(sizeof(mapping), &mapping));
	return differs || *mapping.report.path;
}

static void insert_if_anonymous(void *context, const struct mapping_report *report)
{
	struct address_space *space = context;

	if (!report->inode && strcmp(report->path, VDSO) != 0 &&
	    range_map_size(space->mappings) < MAX_MAPPINGS)
		insert(space, report);
}

void address_space_recheck_anonymous(struct address_space *space)
{
	struct range_map *old = space->mappings;

	space->mappings = range_map_new(clear_mapping);
	for (const struct range *r = range_map_next(old, 0); r;
	     r = range_map_next(old, r->span.end)) {
		if (*((struct mapping *)r->value)->report.path)
			range_map_insert(space->mappings, r->span, g_rc_box_acquire(r->value));
	}
	procfs_list_code(space->identity->pid, insert_if_anonymous, space);
	range_map_free(old);
}

bool address_space_add(struct address_space *space, const struct mapping_report *report)
{
	if (range_map_size(space->mappings) >= space->next_recheck_size) {
		address_space_recheck_anonymous(space);
		space->next_recheck_size =
			MAX(FIRST_RECHECK_SIZE, 2 * range_map_size(space->mappings));
	}
	/* What is left out may have replaced what is there, so none of it can be trusted. */
	space->is_over_limit |= range_map_size(space->mappings) >= MAX_MAPPINGS;
	return !space->is_over_limit && insert(space, report);
}

static int open_file(struct address_space *space, struct mapping *mapping)
{
	const struct mapping_report *report = &mapping->report;

	if (report->inode) {
		int fd = identity_open_mapped_file(space->identity, report);

		if (fd < 0)
			return fd;
		mapping->code = binary_cache_code(space->binaries, fd, report->file_offset,
						  report->span.end - report->span.start);

		bool is_refused = !mapping->code.binary && object_is_refused(fd);

		close(fd);
		if (is_refused)
			return -ENOEXEC;
	} else if (*report->path && report->span.start > UINT32_MAX) {
		/* A 32-bit process has another vDSO than the profiler. */
		mapping->code = binary_cache_vdso(space->binaries);
	}
	if (mapping->code.binary) {
		const struct segment *segment = mapping->code.segment;
		uint64_t object_offset = report->file_offset - mapping->code.object_start;

		mapping->bias = (report->span.start - object_offset) -
				(segment->span.start - segment->file_offset);
	}
	return 0;
}

void address_space_open_files(struct address_space *space)
{
	const struct range_map *all = space->mappings;

	for (const struct range *r = range_map_next(all, 0); r;
	     r = range_map_next(all, r->span.end)) {
		struct mapping *mapping = r->value;

		/* A failure is not final: a fork that shares the mapping may still live. */
		if (!mapping->is_opened) {
			mapping->open_error = open_file(space, mapping);
			mapping->is_opened = !mapping->open_error;
		}
	}
	space->has_unopened_files = false;
}
