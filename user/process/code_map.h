/* Finds a process's perf map, and keeps it at the state that it had at each tick. */
#pragma once

#include <sys/stat.h>

#include "bpf/record.h"
#include "user/process/identity.h"
#include "user/profile/profile.h"
#include "vmmap/perf_map.h"

/* Hears of each line as it comes into force, and of NULL when all lines cease to be. */
struct code_map_listener {
	code_entry_fn *on_entry;
	void *context;
};

struct code_map {
	struct identity *identity;
	uint64_t not_before; /* a file last changed before this is some earlier program's */
	struct code_map_listener listener;

	struct perf_map *current;
	/* The newest version of the file, by which ticks report its size. */
	uint32_t id;
	int fd;
	struct stat when_found;
	/* That version, while there are still ticks to come from before it was written. */
	struct perf_map *upcoming;

	/* A fork runs its parent's code, as the parent's map stood up to `inherited_position`. */
	struct perf_map *inherited;
	uint64_t inherited_position;

	struct perf_map_faults faults;
	const char *refusal;
};

void code_map_init(struct code_map *map, struct identity *identity, uint64_t not_before,
		   struct code_map_listener listener);
void code_map_inherit(struct code_map *map, const struct code_map *parent);
void code_map_clear(struct code_map *map);

/* Looks at the file again; once for each batch of ticks. Returns whether `id` changed. */
bool code_map_refresh(struct code_map *map);
void code_map_move_to(struct code_map *map, const struct sample_record *tick);
void code_map_move_to_end(struct code_map *map);

const struct code_entry *code_map_find(const struct code_map *map, uint64_t address);
/* Says what was wrong with the file, if anything. */
void code_map_report(struct code_map *map, struct profile *profile);
