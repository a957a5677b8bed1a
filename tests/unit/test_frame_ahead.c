#include "tests/unit/code_target.h"
#include "tests/unit/suite.h"
#include "vmmap/adapter/frame_ahead.h"
#include "vmmap/base/x86.h"

#define CALL "\x41\xff\x55\xd0"
#define JUMP_AWAY "\xff\xe0"
#define SKIP_IF_EQUAL(bytes) "\x74" bytes
/* It holds BASE. Read as code, that is two additions and a return. */
#define JUMP_TABLE "\0\0\0\0\xc3\x7f\0\0"

#define frame_at_start(code) frame_ahead(TARGET(code), SPAN(code), BASE)

static void judges_by_the_first_path_that_tells(void **state)
{
	assert_int_equal(frame_at_start(X86_PUSH_FP_AND_SET_FP), OWN_FRAME_ABSENT);
	assert_int_equal(frame_at_start(CALL X86_RET), OWN_FRAME_ABSENT);
	assert_int_equal(frame_at_start(SKIP_IF_EQUAL("\x02") JUMP_AWAY X86_POP_FP X86_RET),
			 OWN_FRAME_SET_UP);
	assert_int_equal(frame_at_start(JUMP_AWAY X86_RET), OWN_FRAME_IN_DOUBT);
}

static void never_reads_a_jump_table_as_code(void **state)
{
	assert_int_equal(frame_at_start(CALL JUMP_TABLE), OWN_FRAME_IN_DOUBT);
	assert_int_equal(frame_at_start(SKIP_IF_EQUAL("\x0c") CALL JUMP_TABLE X86_POP_FP),
			 OWN_FRAME_SET_UP);
}

SUITE(cmocka_unit_test(judges_by_the_first_path_that_tells),
      cmocka_unit_test(never_reads_a_jump_table_as_code))
