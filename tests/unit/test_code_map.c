#include <unistd.h>

#include "tests/unit/suite.h"
#include "user/base/clock.h"
#include "user/names/perf_map_source.h"

static void ignore(void *context, const struct code_entry *entry)
{
}

static const char *name_at(struct code_map *map, uint64_t time)
{
	code_map_move_to(map, &(struct sample_record){ .header.time = time });
	return code_map_find(map, 0x10)->name;
}

/* A slow loader looks at the file well after it has taken a batch, and so ahead of the next. */
static void a_new_version_waits_for_its_ticks_through_any_batches(void **state)
{
	g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", getpid());
	struct identity identity = identity_of(getpid(), 0);
	struct code_map map;

	identity_refresh(&identity);
	code_map_init(&map, &identity, 0, (struct code_map_listener){ ignore });
	assert_true(g_file_set_contents(path, "10 8 old\n", -1, NULL));
	assert_true(code_map_refresh(&map));
	assert_string_equal(name_at(&map, UINT64_MAX), "old");

	uint64_t before = clock_now(CLOCK_MONOTONIC) - SECOND;

	assert_true(g_file_set_contents(path, "10 8 new\n", -1, NULL));
	assert_true(code_map_refresh(&map));
	assert_false(code_map_refresh(&map));
	assert_string_equal(name_at(&map, before), "old");
	assert_string_equal(name_at(&map, UINT64_MAX), "new");

	unlink(path);
	code_map_clear(&map);
	identity_clear(&identity);
}

SUITE(cmocka_unit_test(a_new_version_waits_for_its_ticks_through_any_batches))
