#include "bpf/walk.h"
#include "tests/unit/suite.h"

#define STACK_WORDS 4096
#define BASE 0x7000
#define AT(word) (BASE + 8 * (word))
#define ENTRY_STUB 0x900
#define LINK_WORDS 3

static __u64 stack[STACK_WORDS], frames[MAX_WALKED_FRAMES];

static const struct vm_descriptor vm = {
	.entry_link = -8 * LINK_WORDS,
	.entry_start = ENTRY_STUB,
	.entry_end = ENTRY_STUB + 0x10,
};

static bool walk_read(void *into, __u32 size, __u64 address)
{
	if (address < BASE || address > AT(STACK_WORDS) - size)
		return false;
	memcpy(into, (char *)stack + (address - BASE), size);
	return true;
}

static void put_frame(int word, __u64 caller_fp, __u64 return_address)
{
	stack[word] = caller_fp;
	stack[word + 1] = return_address;
}

static struct walk walk_from(int word)
{
	struct walk walk = walk_start(&vm, frames, BASE, AT(word));

	for (int step = 0; step < MAX_WALK_STEPS && walk_step(&walk); step++)
		;
	return walk;
}

/* A callback at 0 and 10, entered at 20; native code at 30; an exit frame at 40; the root at 60. */
static int put_callback(void **state)
{
	memset(stack, 0, sizeof(stack));
	put_frame(0, AT(10), 0xa);
	put_frame(10, AT(20), ENTRY_STUB);
	put_frame(20, AT(30), 0xb);
	stack[20 - LINK_WORDS] = AT(40);
	put_frame(30, AT(40), 0xc);
	put_frame(40, AT(50), 0xd);
	put_frame(50, AT(60), ENTRY_STUB + 8);
	return 0;
}

#define assert_walk(expected_end, ...)                                                             \
	do {                                                                                       \
		struct walk walk = walk_from(0);                                                   \
		__u64 expected[] = { __VA_ARGS__ };                                                \
		assert_int_equal(walk.end, expected_end);                                          \
		assert_int_equal(walk.count, G_N_ELEMENTS(expected));                              \
		assert_memory_equal(frames, expected, sizeof(expected));                           \
	} while (0)

static void keeps_native_frames_that_arrive_at_the_exit_frame(void **state)
{
	assert_walk(WALK_AT_ROOT, 0xa, 0xb, 0xc, 0xd);
}

static void replaces_native_frames_that_do_not(void **state)
{
	static const __u64 strays[] = { 0, 1, AT(2), AT(35), AT(50) };

	for (size_t i = 0; i < G_N_ELEMENTS(strays); i++) {
		stack[30] = strays[i];
		assert_walk(WALK_AT_ROOT, 0xa, WALK_GAP, 0xd);
	}
}

static void stops_at_a_cycle_or_a_backward_link(void **state)
{
	stack[20 - LINK_WORDS] = AT(0);
	assert_walk(WALK_CHAIN_ENDED, 0xa);
	stack[0] = AT(0);
	assert_walk(WALK_CHAIN_ENDED, 0xa);
}

static void stops_at_the_depth_limit(void **state)
{
	for (int word = 0; word < STACK_WORDS; word += 2)
		put_frame(word, AT(word + 2), 0xa);
	assert_int_equal(walk_from(0).end, WALK_TOO_DEEP);
	assert_int_equal(walk_from(0).count, MAX_WALKED_FRAMES);
}

SUITE(cmocka_unit_test_setup(keeps_native_frames_that_arrive_at_the_exit_frame, put_callback),
      cmocka_unit_test_setup(replaces_native_frames_that_do_not, put_callback),
      cmocka_unit_test_setup(stops_at_a_cycle_or_a_backward_link, put_callback),
      cmocka_unit_test(stops_at_the_depth_limit))
