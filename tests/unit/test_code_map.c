#include <unistd.h>

#include "tests/unit/plain_file.h"
#include "tests/unit/suite.h"
#include "user/base/clock.h"
#include "user/names/perf_map_source.h"
#include "user/source/live.h"

static const char *name_at(struct code_source *map, uint64_t time)
{
	struct code_info info;

	map->move_to(map, &(struct sample_record){ .header.time = time });
	assert_true(map->find(map, &(struct code_query){ 0x10, time }, &info));
	return info.places[0].function;
}

/* A slow loader looks at the file well after it has taken a batch, and so ahead of the next. */
static void a_new_version_waits_for_its_ticks_through_any_batches(void **state)
{
	g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", getpid());
	struct live *live = live_new(NULL);
	struct identity *identity = identity_new(live_machine(live), getpid(), 0);
	struct late_names *late = late_names_new(NULL, NULL);
	struct code_source *map = perf_map_source_new(identity, 0, fresh_budget(), late);

	identity_refresh(identity);
	assert_true(g_file_set_contents(path, "10 8 old\n", -1, NULL));
	assert_true(map->refresh(map));
	assert_string_equal(name_at(map, UINT64_MAX), "old");

	uint64_t before = clock_now(CLOCK_MONOTONIC) - SECOND;

	assert_true(g_file_set_contents(path, "10 8 new\n", -1, NULL));
	assert_true(map->refresh(map));
	assert_false(map->refresh(map));
	assert_string_equal(name_at(map, before), "old");
	assert_string_equal(name_at(map, UINT64_MAX), "new");

	unlink(path);
	map->free(map);
	late_names_free(late);
	identity_free(identity);
	live_free(live);
}

SUITE(cmocka_unit_test(a_new_version_waits_for_its_ticks_through_any_batches))
