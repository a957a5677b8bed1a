#include "tests/cases/case.h"

#define ROOT "_start;main;"

static void a_stack_is_whole_with_or_without_frame_pointers(void **state)
{
	enter("_ZN4shop6Basket5totalEv");
	enter_frameless("inner");
	enter("deflate");
	assert_stack(ROOT "shop::Basket::total;inner;deflate", "");
	assert_no_note();
}

static void a_return_address_must_follow_a_call(void **state)
{
	enter("outer");
	enter("deflate");
	put_word(FP + 8, address_of("qsort") + 5);
	assert_stack("[truncated];deflate", "");
}

static void code_that_nothing_describes_leaves_a_mark(void **state)
{
	enter("outer");
	enter_frameless("opaque");
	assert_stack(ROOT "[missing frames];opaque", "");
}

/* Any of these was once taken for a mark, or for the index of a frame. */
static const uint64_t forged_words[] = { 1ULL << 63, 1ULL << 63 | 1,	      1ULL << 63 | 3,
					 3ULL << 62, 3ULL << 62 | 0x7fffffff, 2ULL << 56,
					 UINT64_MAX };

static void assert_forged_words_cut_the_stack(void)
{
	enter("outer");
	for (size_t i = 0; i < G_N_ELEMENTS(forged_words); i++) {
		put_word(FP + 8, forged_words[i]);
		assert_stack("[truncated];outer", "");
		put_word(FP + 8, forged_words[i] | (address_of("main") + 6));
		assert_stack("[truncated];outer", "");
	}
}

static void no_word_on_the_stack_is_more_than_an_address(void **state)
{
	assert_forged_words_cut_the_stack();
}

static void nor_is_any_word_from_the_stackmap(void **state)
{
	fake.machine.sampling.unwinds_by_rules = false;
	assert_forged_words_cut_the_stack();
}

static void a_stack_is_whole_up_to_the_limit(void **state)
{
	g_autoptr(GString) frames = g_string_new(ROOT "outer");

	enter("outer");
	for (int depth = 2; depth < MAX_WALKED_FRAMES; depth++) {
		enter("qsort");
		g_string_append(frames, ";qsort");
	}
	assert_stack(frames->str, "");
	enter("qsort");
	assert_stack(g_string_append(g_string_overwrite(g_string_prepend(frames, "     "), 0,
							"[truncated]"),
				     ";qsort")
			     ->str,
		     "");
}

static void ticks_that_never_came_are_counted_as_lost(void **state)
{
	tick(500);
	fake.cpu_time += 300ULL * FAKE_PERIOD;
	queue_event(EVENT_AUDIT);
	tick(1);
	assert_profile("app;[lost] 300\napp;_start;main 501\n");
}

static void a_process_that_had_no_tick_at_all_is_audited_too(void **state)
{
	take_batch();
	fake.time += 300ULL * FAKE_PERIOD;
	fake.cpu_time += 300ULL * FAKE_PERIOD;
	queue_event(EVENT_AUDIT);
	take_batch();
	take_batch();
	assert_profile("app;[lost] 300\n");
}

static void time_outside_a_narrowed_scope_is_no_loss(void **state)
{
	fake.machine.sampling.is_narrowed = true;
	tick(100);
	fake.cpu_time += 300ULL * FAKE_PERIOD;
	queue_event(EVENT_AUDIT);
	tick(100);
	assert_profile("app;_start;main 200\n");
}

static void what_chance_explains_is_no_loss(void **state)
{
	tick(100);
	fake.cpu_time += 30ULL * FAKE_PERIOD;
	queue_event(EVENT_AUDIT);
	tick(1);
	assert_profile("app;_start;main 101\n");
}

SUITE(CASE(a_stack_is_whole_with_or_without_frame_pointers),
      CASE(a_return_address_must_follow_a_call), CASE(code_that_nothing_describes_leaves_a_mark),
      CASE(no_word_on_the_stack_is_more_than_an_address), CASE(nor_is_any_word_from_the_stackmap),
      CASE(a_stack_is_whole_up_to_the_limit), CASE(ticks_that_never_came_are_counted_as_lost),
      CASE(a_process_that_had_no_tick_at_all_is_audited_too),
      CASE(time_outside_a_narrowed_scope_is_no_loss), CASE(what_chance_explains_is_no_loss))
