/* The offsets in CPython's structures, from the table that it keeps for debuggers. */
#pragma once

#include "vmmap/adapter/problem.h"
#include "vmmap/adapter/target.h"

struct cpython_layout {
	int32_t thread_key; /* the pthread key of a thread's state */
	struct {
		int32_t interpreter, frame, id, status;
	} thread;
	int32_t collecting; /* in the interpreter */
	struct {
		int32_t previous, code, pc, owner;
	} frame;
	struct {
		int32_t size, file, name, lines, first_line, version, instructions;
	} code;
	struct {
		int32_t state, length, ascii_data;
	} text;
	struct {
		int32_t length, data;
	} bytes;
};

/* `version` is as in PY_VERSION_HEX. */
bool cpython_knows_version(uint64_t version);
/* `runtime` is _PyRuntime, and `accessor` is PyGILState_GetThisThreadState. */
int cpython_find_layout(struct target *target, struct span runtime, struct span accessor,
			struct cpython_layout *layout, const char **problem);
bool cpython_is_free_threaded(struct target *target, struct span runtime);
