/* Does to a thread what the stubs of programs/dart_snapshot.S would. */
#pragma once

#include <stdint.h>

#define DART_TAG 8
#define DART_GC_TAG 9

void dart_load(void);
/* Returns the exit frame that the thread had. */
uint64_t dart_clear_exit_frame(void);
void dart_set_tag(uint64_t tag);
/* Calls Dart code from native code, through an entry frame. */
void dart_enter(void);
/* Calls a native function from Dart code, through an exit frame. */
void dart_call_out(const char *function);
