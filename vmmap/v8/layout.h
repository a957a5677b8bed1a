/* Reads the layout of v8::internal::Isolate out of the machine code that uses it. */
#pragma once

#include "bpf/descriptor.h"
#include "vmmap/target.h"

enum v8_word {
	V8_STATE,
	V8_JS_ENTRY_SP,
	V8_FAST_CALL_TARGET,
	V8_ISOLATE,
	V8_THREAD_POINTER
};

#define V8_STATE_IDLE 8

/* Where the functions and the code that are read begin. */
struct v8_code {
	uint64_t get_current, set_idle; /* of v8::Isolate */
	uint64_t js_entry, c_entry;	/* builtins */
	struct span builtins;
};

/* Returns NULL, or why it failed. */
const char *v8_find_layout(struct target *target, const struct v8_code *code,
			   struct vm_descriptor *descriptor);
