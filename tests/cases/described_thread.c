#include "tests/cases/described_thread.h"

#include "tests/cases/case.h"
#include "vmmap/lib/description.h"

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

uint64_t described_run(void)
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

void described_set_tag(uint64_t tag)
{
	put_word(thread + offsetof(struct thread, tag), tag);
}

void described_set_exit_frame(void)
{
	put_word(thread + offsetof(struct thread, exit_frame), FP);
}
