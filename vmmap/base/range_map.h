/* Maps address ranges to values. A new range takes over whatever part of older ones it covers. */
#pragma once

#include <glib.h>

#include "vmmap/base/span.h"

struct range {
	struct span span; /* what is left of the range as it was inserted */
	void *value;
};

struct range_map;

/* Values are GLib reference-counted boxes; `clear`, if given, runs before one is freed. */
struct range_map *range_map_new(GDestroyNotify clear);
struct range_map *range_map_copy(const struct range_map *map);
void range_map_free(struct range_map *map);

/* Both return whether an older range lost anything. The first takes the caller's reference. */
bool range_map_insert(struct range_map *map, struct span span, void *value);
bool range_map_remove(struct range_map *map, struct span span);
/* The range that holds `address`, or else the next one above it; NULL if there is neither. */
const struct range *range_map_next(const struct range_map *map, uint64_t address);
void *range_map_find(const struct range_map *map, uint64_t address);
size_t range_map_size(const struct range_map *map);
