/* A small bytecode VM that describes itself through libvmmap. docs/libvmmap.md goes through it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define STACK_WORDS 4096

enum opcode {
	PUSH,
	ARGUMENT,
	ADD,
	JUMP_IF_BELOW, /* pops a value, and if it is below `number` skips `skip` instructions */
	CALL,	       /* replaces the top value with what `function` returns for it */
	CALL_FOR,      /* calls `function` over and over, for `number` ms of CPU time */
	ALLOCATE,      /* these three replace the top value likewise */
	CALL_NATIVE,
	CALL_GENERATED,
	RETURN,
};

struct thread;
typedef long native_fn(struct thread *thread, long argument);

struct instruction {
	enum opcode opcode;
	long number, skip;
	const struct instruction *function;
	native_fn *native;
};

/* Frames lie on the VM's own stack, which grows upward. A frame's operands follow it. */
struct frame {
	struct frame *caller;
	const struct instruction *pc; /* saved at calls */
	void *anchor;
	long argument;
	long deadline; /* of a CALL_FOR under way */
	long *top;     /* saved at calls */
};

enum tag {
	TAG_BYTECODE,
	TAG_COLLECT
};

struct thread {
	uintptr_t tag;
	void *exit_frame;
	struct frame *frame;
	long stack[STACK_WORDS];
};

/* vm.c */
long vm_call(struct thread *thread, const struct instruction *function, long argument);

/* runtime.c */
void runtime_start(void);
long runtime_allocate(struct thread *thread, long size);
void runtime_collect(struct thread *thread);
long runtime_call_native(struct thread *thread, native_fn *native, long argument);
long runtime_call_generated(struct thread *thread, long count);
