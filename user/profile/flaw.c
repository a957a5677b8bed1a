#include "user/profile/flaw.h"

const struct flaw_description flaw_descriptions[FLAW_COUNT] = {
	[FLAW_RING_FULL] = { LOST_FRAME, "the profiler fell behind and its buffer was full" },
	[FLAW_TOO_DEEP] = { TRUNCATED_FRAME, "the stack is deeper than the limit" },
	[FLAW_NO_RULE] = { TRUNCATED_FRAME, "the code has no usable unwind data" },
	[FLAW_BROKEN_CHAIN] = { TRUNCATED_FRAME, "the chain of frames breaks before the root" },
	[FLAW_UNREADABLE] = { TRUNCATED_FRAME, "a page of the stack is not in memory" },
	[FLAW_PAST_COPY] = { TRUNCATED_FRAME, "new code was met, and the stack outran its copy" },
	[FLAW_STALE_RULES] = { TRUNCATED_FRAME, "its unwind rules had just been replaced" },
	[FLAW_STACK_UNAVAILABLE] = { TRUNCATED_FRAME, "the kernel did not deliver the stack" },
	[FLAW_UNKNOWN_PROGRAM] = { TRUNCATED_FRAME, "the program's mappings could not be learned" },
	[FLAW_NATIVE_GAP] = { GAP_FRAME, "native frames above managed code could not be unwound" },
	[FLAW_CALLER_GAP] = { GAP_FRAME, "the direct caller of a frameless function is unknown" },
	[FLAW_UNPLACED] = { GAP_FRAME, "the interpreter's own native frame was not found" },
	[FLAW_LOST_IN_FILE] = { LOST_FRAME, "the file does not say why" },
	[FLAW_TRUNCATED_IN_FILE] = { TRUNCATED_FRAME, "the file does not say why" },
	[FLAW_GAP_IN_FILE] = { GAP_FRAME, "the file does not say why" },
	[FLAW_32_BITS] = { TRUNCATED_FRAME, "the stack of a 32-bit process is not unwound" },
	[FLAW_SKIPPED] = { LOST_FRAME,
			   "the kernel skipped ticks, so there were fewer than the CPU time calls for" },
	[FLAW_PROFILE_FULL] = { LOST_FRAME,
				"the profile reached its limit of 256 MiB; split the capture with --every" },
};
