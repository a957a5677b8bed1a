#include "tests/cases/case.h"
#include "tests/cases/described_thread.h"
#include "vmmap/lib/description.h"

#define ROOT "_start;main;"

static void a_described_vm_has_its_frames_tags_and_entries(void **state)
{
	described_run();
	assert_stack(ROOT "script;build", "mine/Bytecode");
	enter("vm_allocate");
	described_set_tag(address_of("vm_allocate") | VMMAP_RUNTIME_BIT);
	name_in_perf_map(address_of("vm_allocate"), "Allocate");
	assert_stack(ROOT "script;build;[Runtime];[Allocate];vm_allocate", "mine/Runtime/Allocate");
	described_set_tag(1);
	assert_stack(ROOT "script;build;[Collect];vm_allocate", "mine/Collect");
	assert_no_note();
}

static void generated_code_is_left_at_the_exit_frame(void **state)
{
	described_run();
	enter_at(generate_function("hot"));
	described_set_exit_frame();
	described_set_tag(1);
	enter_frameless("inner");
	put_word(SP, 0xbad);
	assert_stack(ROOT "script;build;[Collect];[missing frames];inner", "mine/Collect");
}

static void a_list_that_breaks_is_cut_and_reported(void **state)
{
	put_word(described_run(), 0xbad0);
	assert_stack("[truncated];script;build", "mine/Bytecode");
	tick(20);
	assert_note("had a list of interpreted frames that broke");
}

SUITE(CASE(a_described_vm_has_its_frames_tags_and_entries),
      CASE(generated_code_is_left_at_the_exit_frame), CASE(a_list_that_breaks_is_cut_and_reported))
