#include "tests/cases/case.h"
#include "tests/unit/jitdump_writer.h"

#define ROOT "app;_start;main;"
#define DUMP_PATH "/jit-" G_STRINGIFY(FAKE_PID) ".dump"

static void a_later_line_wins_only_for_later_ticks(void **state)
{
	uint64_t function = generate_function("old");

	enter_at(function);
	tick(1);
	fake_tick();
	name_in_perf_map(function, "new");
	fake_tick();
	take_batch();
	assert_profile(ROOT "new 1\n" ROOT "old 2\n");
}

static void code_with_no_name_takes_the_first_line_that_comes(void **state)
{
	uint64_t function = generate_function(NULL);

	enter_at(function);
	tick(3);
	name_in_perf_map(function, "first");
	name_in_perf_map(function, "second");
	tick(1);
	assert_profile(ROOT "first 3\n" ROOT "second 1\n");
}

static void a_function_with_no_frame_keeps_its_caller(void **state)
{
	uint64_t leaf = generate("\xff\xd0\xc3", 3);

	name_in_perf_map(leaf, "leaf");
	enter_at(generate_function("caller"));
	enter_frameless_at(leaf);
	assert_stack("_start;main;caller;leaf", "");
}

/* Each record reaches the file long after its time, as VMs buffer them. */
static void a_late_record_names_only_the_ticks_after_its_time(void **state)
{
	const uint64_t second = 1000000000;
	uint64_t function = generate_function(NULL), start = fake.time;
	GString *dump = fake_file(DUMP_PATH);

	put_jitdump_header(dump);
	map_code(&(struct mapping_report){ { 0x1000, 0x2000 }, .inode = 1, .path = DUMP_PATH });
	enter_at(function);
	for (unsigned slice = 0; slice < 4; slice++) {
		fake.time = start + slice * second;
		tick(2);
	}
	put_jitdump_load(dump, start + second, function, "first");
	/* This one falls between the two ticks of the third slice. */
	put_jitdump_load(dump, start + 2 * second + FAKE_PERIOD + 1, function, "second");
	tick(1);
	assert_profile(ROOT "[unknown] 4\n" ROOT "first 2\n" ROOT "second 3\n");
}

SUITE(CASE(a_later_line_wins_only_for_later_ticks),
      CASE(code_with_no_name_takes_the_first_line_that_comes),
      CASE(a_function_with_no_frame_keeps_its_caller),
      CASE(a_late_record_names_only_the_ticks_after_its_time))
