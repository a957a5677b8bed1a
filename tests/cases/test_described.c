#include "tests/cases/case.h"
#include "vmmap/lib/description.h"

#define ROOT "_start;main;"

struct thread {
	uint64_t tag, exit_frame, frame;
};

struct vm_frame {
	uint64_t caller, pc, anchor;
};

static uint64_t thread;

static uint64_t call_bytecode(const char *name, uint64_t caller, uint64_t anchor)
{
	struct vm_frame frame = { caller, allocate(NULL, 16), anchor };
	uint64_t address = allocate(&frame, sizeof(frame));

	name_in_perf_map(frame.pc, name);
	put_word(thread + offsetof(struct thread, frame), address);
	return address;
}

/* Returns the outer of its two frames. */
static uint64_t run(void)
{
	struct vmmap_description description = {
		VMMAP_VERSION,
		-24,
		VMMAP_FIELD(struct thread, tag),
		VMMAP_FIELD(struct thread, exit_frame),
		2,
		"mine",
		{ "Bytecode", "Collect" },
		{ VMMAP_FIELD(struct thread, frame), .caller = VMMAP_FIELD(struct vm_frame, caller),
		  .pc = VMMAP_FIELD(struct vm_frame, pc),
		  .anchor = VMMAP_FIELD(struct vm_frame, anchor) },
	};

	load("described");
	put_bytes(address_of("description"), &description, sizeof(description));
	thread = allocate(NULL, sizeof(struct thread));
	put_word(THREAD_POINTER - 24, thread);
	enter("vm_run");
	push(0);

	uint64_t outer = call_bytecode("script", 0, SP);

	call_bytecode("build", outer, 0);
	return outer;
}

static void a_described_vm_has_its_frames_tags_and_entries(void **state)
{
	run();
	assert_stack(ROOT "script;build", "mine/Bytecode");
	enter("vm_allocate");
	put_word(thread + offsetof(struct thread, tag),
		 address_of("vm_allocate") | VMMAP_RUNTIME_BIT);
	name_in_perf_map(address_of("vm_allocate"), "Allocate");
	assert_stack(ROOT "script;build;[Runtime];[Allocate];vm_allocate", "mine/Runtime/Allocate");
	put_word(thread + offsetof(struct thread, tag), 1);
	assert_stack(ROOT "script;build;[Collect];vm_allocate", "mine/Collect");
	assert_no_note();
}

static void generated_code_is_left_at_the_exit_frame(void **state)
{
	run();
	enter_at(generate_function("hot"));
	put_word(thread + offsetof(struct thread, exit_frame), FP);
	put_word(thread + offsetof(struct thread, tag), 1);
	enter_frameless("inner");
	put_word(SP, 0xbad);
	assert_stack(ROOT "script;build;[Collect];[missing frames];inner", "mine/Collect");
}

static void a_list_that_breaks_is_cut_and_reported(void **state)
{
	put_word(run(), 0xbad0);
	assert_stack("[truncated];script;build", "mine/Bytecode");
	tick(20);
	assert_note("had a list of interpreted frames that broke");
}

SUITE(CASE(a_described_vm_has_its_frames_tags_and_entries),
      CASE(generated_code_is_left_at_the_exit_frame), CASE(a_list_that_breaks_is_cut_and_reported))
