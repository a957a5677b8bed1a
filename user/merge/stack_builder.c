#include "user/merge/stack_builder.h"

void stack_begin(struct stack_builder *stack, struct profile *profile, struct sample_origin origin)
{
	memset(stack, 0, offsetof(struct stack_builder, frames));
	stack->profile = profile;
	stack->labels.pid = origin.pid;
	stack_label(stack, "process", origin.process_name);
}

void stack_label(struct stack_builder *stack, const char *key, const char *text)
{
	for (int i = 0; i < TEXT_LABEL_COUNT; i++) {
		if (!strcmp(key, label_keys[i]))
			stack->labels.texts[i] = profile_text(stack->profile, text);
	}
}

/* Frames fill the array from its end, which leaves them root first. */
void stack_push(struct stack_builder *stack, frame_id frame)
{
	if (frame == NO_FRAME)
		return;
	g_assert(stack->depth < MAX_STACK_FRAMES);
	stack->frames[MAX_STACK_FRAMES - ++stack->depth] = frame;
}

void stack_push_named(struct stack_builder *stack, enum frame_kind kind, const char *name)
{
	stack_push(stack,
		   profile_frame(stack->profile, (struct frame){ .name = name, .kind = kind }));
}

void stack_push_tag(struct stack_builder *stack, const char *name)
{
	g_autofree char *bracketed = g_strconcat("[", name, "]", NULL);

	stack_push_named(stack, FRAME_TAG, bracketed);
}

void stack_push_flaw(struct stack_builder *stack, enum flaw flaw)
{
	stack->labels.flaws |= 1U << flaw;
	stack_push_named(stack, FRAME_MARK, flaw_descriptions[flaw].mark);
}

void stack_truncate(struct stack_builder *stack, enum flaw flaw)
{
	stack->labels.flaws |= (uint32_t)!stack->is_truncated << flaw;
	stack->is_truncated = true;
}

void stack_end(struct stack_builder *stack, uint64_t count)
{
	if (stack->is_truncated)
		stack_push_named(stack, FRAME_MARK, TRUNCATED_FRAME);
	if (stack->labels.process)
		stack_push_named(stack, FRAME_PROCESS, stack->labels.process);
	profile_add(stack->profile, &stack->labels, &stack->frames[MAX_STACK_FRAMES - stack->depth],
		    stack->depth, count);
}
