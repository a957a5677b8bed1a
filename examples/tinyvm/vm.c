/* The interpreter. */
#include "vm.h"

#include <time.h>
#include <vmmap.h>

static long cpu_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* A tick may come at any instant, so the frame is complete before the thread points to it. */
static struct frame *push_frame(struct thread *thread, const struct instruction *function,
				long argument, void *anchor)
{
	struct frame *frame = (struct frame *)(thread->frame ? thread->frame->top : thread->stack);

	*frame = (struct frame){ thread->frame, function, anchor, argument,
				 .top = (long *)(frame + 1) };
	VMMAP_STORE(thread->frame, frame);
	return frame;
}

/* Returns whether to call once more. The last call's result is dropped. */
static int repeats(struct frame *frame, long milliseconds)
{
	if (frame->deadline)
		frame->top--;
	else
		frame->deadline = cpu_microseconds() + 1000 * milliseconds;
	if (cpu_microseconds() >= frame->deadline)
		frame->deadline = 0;
	return frame->deadline != 0;
}

/* A native may call this again, and the anchor tells the profiler which call runs which frames. */
__attribute__((noinline)) long vm_call(struct thread *thread, const struct instruction *function,
				       long argument)
{
	uintptr_t outer_tag = thread->tag;
	struct frame *frame = push_frame(thread, function, argument, &outer_tag);

	VMMAP_STORE(thread->tag, TAG_BYTECODE);
	for (const struct instruction *pc = function;;) {
		const struct instruction *at = pc++;
		long *top = frame->top;

		switch (at->opcode) {
		case PUSH:
		case ARGUMENT:
			*frame->top++ = at->opcode == PUSH ? at->number : frame->argument;
			break;
		case ADD:
			top[-2] += *--frame->top;
			break;
		case JUMP_IF_BELOW:
			pc += *--frame->top < at->number ? at->skip : 0;
			break;
		case CALL_FOR:
			if (!repeats(frame, at->number))
				break;
			frame->pc = at;
			frame = push_frame(thread, pc = at->function, 0, NULL);
			break;
		case CALL:
			frame->pc = pc;
			frame = push_frame(thread, pc = at->function, *--frame->top, NULL);
			break;
		case ALLOCATE:
			top[-1] = runtime_allocate(thread, top[-1]);
			break;
		case CALL_NATIVE:
			top[-1] = runtime_call_native(thread, at->native, top[-1]);
			break;
		case CALL_GENERATED:
			top[-1] = runtime_call_generated(thread, top[-1]);
			break;
		case RETURN:
			if (frame->anchor) {
				VMMAP_STORE(thread->tag, outer_tag);
				VMMAP_STORE(thread->frame, frame->caller);
				return top[-1];
			}
			frame = frame->caller;
			VMMAP_STORE(thread->frame, frame);
			*frame->top++ = top[-1];
			pc = frame->pc;
			break;
		}
	}
}
