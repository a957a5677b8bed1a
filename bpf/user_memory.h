/* Reads the memory of the task that the tick has interrupted. */
#pragma once

#include "bpf/draft.h"

/* No window starts here, as they are aligned. */
#define NO_WINDOW 1

/* On failure it leaves zeros. */
static __always_inline bool read_user(void *into, __u32 size, __u64 address)
{
	return bpf_probe_read_user(into, size, (void *)address) == 0;
}

/* For words that have neighbours soon to be read, as on a stack. */
__noinline int read_near(struct draft *draft, __u64 address, __u64 *word)
{
	__u64 start = address & ~(WINDOW_SIZE - 1ULL);

	if (!draft || !word)
		return false;
	if (address % sizeof(*word))
		return read_user(word, sizeof(*word), address);
	if (start != draft->window_start)
		draft->window_start =
			read_user(draft->window, WINDOW_SIZE, start) ? start : NO_WINDOW;
	*word = draft->window[address % WINDOW_SIZE / sizeof(*word)];
	return start == draft->window_start;
}
