/*
 * One version of a perf map file, read as far as the caller says. Advancing it in step with the
 * samples makes a later line win only for later samples, and keeps only the lines still in force.
 */
#pragma once

#include "vmmap/adapter/code_entry.h"
#include "vmmap/base/growing_file.h"

#define PERF_MAP_MAX_LINE 65536
/* A map may grow without end, but no more than this is read to catch up with it. */
#define PERF_MAP_MAX_BACKLOG (1ULL << 30)
#define PERF_MAP_MAX_ENTRIES (1U << 20)

struct perf_map_faults {
	uint64_t malformed_lines;
	bool ends_mid_line;
	const char *over_limit; /* It says why the file is ignored from here on, or is NULL. */
};

struct perf_map;

/* Takes over `file`. `on_entry` hears of each line as it comes into force. */
struct perf_map *perf_map_new(struct growing_file *file, struct budget *budget,
			      code_entry_fn *on_entry, void *context);
struct perf_map *perf_map_share(struct perf_map *map);
void perf_map_free(struct perf_map *map);

/* Puts in force every line that ends within the file's first `size` bytes. */
void perf_map_advance(struct perf_map *map, uint64_t size);
/* Whether the bytes read so far are no longer the start of the file. */
bool perf_map_was_rewritten(struct perf_map *map);

/* Every entry in force has a position below this. */
uint64_t perf_map_position(const struct perf_map *map);
const struct code_entry *perf_map_find(const struct perf_map *map, uint64_t address);
struct perf_map_faults perf_map_faults(const struct perf_map *map);
