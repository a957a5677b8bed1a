/*
 * A case builds a thread's stack call by call, and takes ticks of it. They go through the tick
 * program's own reading and walking, the loader's stages and the real adapters, and the case checks
 * the exact stacks. Each case is also recorded, and its replay must give the same.
 */
#pragma once

#include "tests/cases/fake_process.h"
#include "tests/unit/suite.h"

#define CASE(test) cmocka_unit_test_setup_teardown(test, case_begin, case_end)

/* The thread starts in main(), of programs/app.S. */
int case_begin(void **state);
int case_end(void **state);

/* Loads one of the programs/. */
void load(const char *name);
/* Puts code in anonymous memory, and returns its address. */
uint64_t generate(const char *code, size_t size);
/* The same, for a function with a frame. With a name, it gets a line in the perf map. */
uint64_t generate_function(const char *name);
void name_in_perf_map(uint64_t address, const char *name);

void push(uint64_t word);
/* These call a function, and leave the pc at its own call. The first also sets up a frame. */
void enter_at(uint64_t function);
void enter_frameless_at(uint64_t function);
#define enter(symbol) enter_at(address_of(symbol))
#define enter_frameless(symbol) enter_frameless_at(address_of(symbol))
/* Sets up another frame, with whatever is on top of the stack for its return address. */
void push_frame_record(void);
/* Returns from a function that has a frame. */
void leave(void);
#define FP (fake.registers[REGISTER_FP])
#define SP (fake.registers[REGISTER_SP])

/* Takes ticks, and has the loader take each before the next. Returns how the last walk ended. */
enum walk_end tick(unsigned count);
void take_batch(void);
/* These end the interval. They compare its folded stacks, or look for a text among its notes. */
void assert_profile(const char *folded);
void assert_profile_with_inlines(const char *folded);
void assert_note(const char *text);
void assert_no_note(void);
/*
 * Checks the thread's stack as it stands, twice. The loader may have to finish the first walk, but
 * the second must be the tick program's alone. `labels` is "vm/vm_tag/vm_entry", less what is
 * unset.
 */
void assert_stack(const char *frames, const char *labels);

/* Where the cases leave their recordings, if it is set. They are the seeds of a fuzzer. */
#define RECORDINGS_VARIABLE "VMPROF_RECORDINGS"
