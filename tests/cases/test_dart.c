#include "tests/cases/case.h"
#include "tests/cases/dart_thread.h"

static void serve(void)
{
	dart_load();
	dart_enter();
	enter("serve");
	enter("handle");
}

static void dart_code_ends_at_its_entry_frame(void **state)
{
	serve();
	assert_stack("serve;handle", "dart/Dart");
	assert_no_note();
}

static void a_function_with_no_frame_keeps_its_caller(void **state)
{
	serve();
	enter_frameless("hash");
	assert_stack("serve;handle;hash", "dart/Dart");
}

static void jit_code_is_spelled_as_aot_code_is(void **state)
{
	serve();
	enter_at(generate_function("*dart.core__List@0150898_add"));
	assert_stack("serve;handle;_List.add", "dart/Dart");
}

static void a_native_has_its_tag_and_entry(void **state)
{
	serve();
	dart_call_out("Filter_Process");
	enter_frameless("inner");
	assert_stack("serve;handle;[Native];[Filter_Process];Filter_Process;inner",
		     "dart/Native/Filter_Process");
}

static void the_collector_stands_under_its_cause(void **state)
{
	serve();
	dart_call_out("DRT_AllocateArray");
	assert_stack("serve;handle;[Runtime];[AllocateArray];DRT_AllocateArray",
		     "dart/Runtime/AllocateArray");
	dart_set_tag(DART_GC_TAG);
	enter("scavenge");
	assert_stack("serve;handle;[GCNewSpace];DRT_AllocateArray;scavenge", "dart/GCNewSpace");
}

static void a_leaf_call_s_extra_frame_record_is_dropped(void **state)
{
	serve();
	enter("maths");
	push(0xbad);
	push_frame_record();
	assert_stack("serve;handle;maths", "dart/Dart");
	dart_set_tag(address_of("leaf_sin"));
	enter_frameless("leaf_sin");
	assert_stack("serve;handle;maths;[Runtime];[LibcSin];leaf_sin", "dart/Runtime/LibcSin");
}

static void a_callback_stands_under_the_native_frames_that_made_it(void **state)
{
	serve();
	dart_call_out("qsort");
	enter_frameless("inner");
	dart_enter();
	enter("compare");
	assert_stack("serve;handle;qsort;inner;compare", "dart/Dart");
}

static void a_callback_that_has_popped_its_link_keeps_its_callers(void **state)
{
	serve();
	dart_call_out("qsort");
	enter("callback");
	push(0);
	push_frame_record();
	push(0);
	push(dart_clear_exit_frame());
	dart_set_tag(DART_TAG);
	assert_stack("serve;handle;qsort;callback", "dart/Dart");
	SP += sizeof(uint64_t);
	assert_stack("serve;handle;qsort;callback", "dart/Dart");
}

static void native_frames_that_cannot_be_unwound_leave_a_gap(void **state)
{
	serve();
	dart_call_out("deflate");
	enter_frameless("inner");
	put_word(SP, 0xbad);
	assert_stack("serve;handle;[Native];[deflate];[missing frames];inner",
		     "dart/Native/deflate");
}

static void frame_pointers_alone_meet_the_exit_frame(void **state)
{
	fake.machine.sampling.unwinds_by_rules = false;
	serve();
	assert_stack("serve;handle", "dart/Dart");
	dart_call_out("deflate");
	assert_stack("serve;handle;[Native];[deflate];deflate", "dart/Native/deflate");
}

static void a_tag_that_stops_making_sense_is_reported_and_left_out(void **state)
{
	serve();
	tick(100);
	dart_set_tag(DART_GC_TAG);
	tick(30);
	assert_note("30 ran managed code under the tag of other work");
	assert_stack("serve;handle", "dart");
	dart_set_tag(DART_TAG);
	tick(30);
	assert_note("stopped making sense");
	assert_stack("serve;handle", "dart/Dart");
}

static void a_descriptor_that_breaks_nearly_every_walk_is_given_up(void **state)
{
	serve();
	tick(1);
	put_word(FP, 8);
	tick(120);
	assert_note("its threads do not hold what its code led to expect");
}

SUITE(CASE(dart_code_ends_at_its_entry_frame), CASE(a_function_with_no_frame_keeps_its_caller),
      CASE(jit_code_is_spelled_as_aot_code_is), CASE(a_native_has_its_tag_and_entry),
      CASE(the_collector_stands_under_its_cause), CASE(a_leaf_call_s_extra_frame_record_is_dropped),
      CASE(a_callback_stands_under_the_native_frames_that_made_it),
      CASE(a_callback_that_has_popped_its_link_keeps_its_callers),
      CASE(native_frames_that_cannot_be_unwound_leave_a_gap),
      CASE(frame_pointers_alone_meet_the_exit_frame),
      CASE(a_tag_that_stops_making_sense_is_reported_and_left_out),
      CASE(a_descriptor_that_breaks_nearly_every_walk_is_given_up))
