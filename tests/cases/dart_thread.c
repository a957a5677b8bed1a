#include "tests/cases/dart_thread.h"

#include "tests/cases/case.h"

#define EXIT_FP 0x100
#define TAG 0x110

static uint64_t thread;

void dart_load(void)
{
	load("dart");
	load("dart_snapshot");
	thread = allocate(NULL, 0x200);
	put_word(THREAD_POINTER - 8, thread);
}

void dart_set_tag(uint64_t tag)
{
	put_word(thread + TAG, tag);
}

uint64_t dart_clear_exit_frame(void)
{
	uint64_t exit_fp;

	get_bytes(thread + EXIT_FP, &exit_fp, sizeof(exit_fp));
	put_word(thread + EXIT_FP, 0);
	return exit_fp;
}

void dart_enter(void)
{
	enter("InvokeDartCode");
	push(0);
	push(dart_clear_exit_frame());
	dart_set_tag(DART_TAG);
}

void dart_call_out(const char *function)
{
	enter("CallNative");
	put_word(thread + EXIT_FP, FP);
	dart_set_tag(address_of(function));
	enter(function);
}
