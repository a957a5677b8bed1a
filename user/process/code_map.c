/*
 * Appended lines are ordered against samples exactly, by the file size that each tick records. A
 * rewritten or replaced file has only its change time to go by.
 */
#include "user/process/code_map.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "user/base/clock.h"

#define NAME_FORMAT "perf-%d.map"
/* File times and process start times both come from coarse clocks. */
#define CLOCK_SLACK (20 * MILLISECOND)

void code_map_init(struct code_map *map, struct identity *identity, uint64_t not_before,
		   struct code_map_listener listener)
{
	*map = (struct code_map){ .identity = identity,
				  .not_before = not_before,
				  .listener = listener };
}

void code_map_inherit(struct code_map *map, const struct code_map *parent)
{
	struct perf_map *source = parent->current ?: parent->inherited;

	if (!source)
		return;
	map->inherited = perf_map_share(source);
	map->inherited_position =
		parent->current ? perf_map_position(source) : parent->inherited_position;
}

void code_map_clear(struct code_map *map)
{
	perf_map_free(map->inherited);
	perf_map_free(map->current);
	perf_map_free(map->upcoming);
}

static void collect_faults(struct code_map *map)
{
	if (!map->current)
		return;

	struct perf_map_faults faults = perf_map_faults(map->current);

	/* A rewrite usually repeats the bad lines, so versions are not added up. */
	faults.malformed_lines = MAX(faults.malformed_lines, map->faults.malformed_lines);
	map->faults = faults;
}

static void switch_to_upcoming(struct code_map *map)
{
	if (!map->upcoming)
		return;
	collect_faults(map);
	if (map->current)
		map->listener.on_entry(map->listener.context, NULL);
	perf_map_free(map->current);
	map->current = g_steal_pointer(&map->upcoming);
}

static uint64_t change_time(const struct stat *file)
{
	return clock_to_monotonic(CLOCK_REALTIME, nanoseconds(file->st_ctim));
}

/* Anyone can create a file in /tmp, and one outlives the process whose id it has. */
static const char *reason_to_refuse(struct code_map *map, const struct stat *file)
{
	if (change_time(file) + CLOCK_SLACK < map->not_before)
		return "it is older than the program";
	if (file->st_uid && file->st_uid != map->identity->user)
		identity_refresh(map->identity); /* it may have changed its user */
	if (file->st_uid && file->st_uid != map->identity->user)
		return "it belongs to another user";
	if (file->st_nlink > 1)
		return "it is a hard link";
	return NULL;
}

bool code_map_refresh(struct code_map *map)
{
	static uint32_t last_id;
	g_autofree char *name = g_strdup_printf(NAME_FORMAT, map->identity->inner_pid);
	int fd = map->identity->inner_pid ? identity_open_temporary(map->identity, name) : -ENOENT;
	struct stat file = { 0 };

	if (fd == -EINVAL)
		map->refusal = "it is not a regular file";
	if (fd < 0)
		return false;
	fstat(fd, &file);

	struct perf_map *newest = map->upcoming ?: map->current;
	bool is_known =
		newest && file.st_ino == map->when_found.st_ino && !perf_map_was_rewritten(newest);

	if (is_known || (map->refusal = reason_to_refuse(map, &file))) {
		close(fd);
		return false;
	}
	switch_to_upcoming(map);
	map->id = ++last_id;
	map->fd = fd;
	map->when_found = file;
	map->upcoming = perf_map_new(fd, map->listener.on_entry, map->listener.context);
	return true;
}

void code_map_move_to(struct code_map *map, const struct sample_record *tick)
{
	/* A tick from before this version was found knows no size, and has only its time. */
	bool knows_size = tick->code_map_id == map->id;

	if (!map->id || (!knows_size && tick->header.time < change_time(&map->when_found)))
		return;
	switch_to_upcoming(map);
	perf_map_advance(map->current,
			 knows_size ? tick->code_map_size : (uint64_t)map->when_found.st_size);
}

void code_map_move_to_end(struct code_map *map)
{
	struct stat file;

	switch_to_upcoming(map);
	if (map->current && !fstat(map->fd, &file))
		perf_map_advance(map->current, file.st_size);
}

const struct code_entry *code_map_find(const struct code_map *map, uint64_t address)
{
	const struct code_entry *entry = map->current ? perf_map_find(map->current, address) : NULL;

	if (entry || !map->inherited)
		return entry;
	entry = perf_map_find(map->inherited, address);
	return entry && entry->position < map->inherited_position ? entry : NULL;
}

void code_map_report(struct code_map *map, struct profile *profile)
{
	g_autofree char *path = g_strdup_printf("/tmp/" NAME_FORMAT, map->identity->inner_pid);
	const struct perf_map_faults *faults = &map->faults;

	collect_faults(map);
	if (map->refusal)
		profile_say(profile->notes, "Ignored %s: %s.", path, map->refusal);
	if (faults->malformed_lines)
		profile_say(profile->notes, "Skipped %" PRIu64 " malformed line%s of %s.",
			    faults->malformed_lines, faults->malformed_lines == 1 ? "" : "s", path);
	if (faults->ends_mid_line)
		profile_say(profile->notes,
			    "Skipped the last line of %s: with no newline, it may be half written.",
			    path);
	if (faults->over_limit)
		profile_say(profile->notes, "Stopped using %s: %s.", path, faults->over_limit);
}
