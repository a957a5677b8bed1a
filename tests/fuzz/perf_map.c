#include "vmmap/codemap/perf_map.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/plain_file.h"

static void check_entry(void *map, const struct code_entry *entry)
{
	g_assert(*entry->name && entry->span.start < entry->span.end);
	g_assert(perf_map_find(*(struct perf_map **)map, entry->span.end - 1) == entry);
}

/* The result must not depend on how the file arrives. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_map *at_once = perf_map_new(plain_file(input_as_file(data, size)),
						fresh_budget(), check_entry, &at_once);
	struct perf_map *in_steps = perf_map_new(plain_file(input_as_file(data, size)),
						 fresh_budget(), check_entry, &in_steps);

	perf_map_advance(at_once, size);
	for (size_t at = 0; at < size; at += data[at] % 64 + 1)
		perf_map_advance(in_steps, at);
	perf_map_advance(in_steps, size);
	g_assert(perf_map_faults(at_once).malformed_lines ==
		 perf_map_faults(in_steps).malformed_lines);
	g_assert(!perf_map_was_rewritten(in_steps));
	perf_map_free(at_once);
	perf_map_free(in_steps);
	return 0;
}
