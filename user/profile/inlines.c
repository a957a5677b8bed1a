#include "user/profile/inlines.h"

static struct labels copy_labels(struct profile *into, const struct labels *labels)
{
	return (struct labels){
		.process = profile_text(into, labels->process),
		.thread = profile_text(into, labels->thread),
		.vm = profile_text(into, labels->vm),
		.vm_tag = profile_text(into, labels->vm_tag),
		.vm_entry = profile_text(into, labels->vm_entry),
		.cgroup = profile_text(into, labels->cgroup),
		.container = profile_text(into, labels->container),
		.pid = labels->pid,
	};
}

static void append_expanded(struct profile *into, const struct frame *frame, GArray *frames)
{
	const struct source_line name_only = { .function = frame->name };
	unsigned place = frames->len;

	for (const struct source_line *line = frame->line ?: &name_only; line;
	     line = line->inlined_into) {
		frame_id id = profile_frame(
			into, (struct frame){ .name = line->function, .kind = frame->kind });

		g_array_insert_val(frames, place, id);
	}
}

static void *copy_line(const void *line, void *unused)
{
	return g_strdup(line);
}

struct profile *profile_with_inlines(const struct profile *profile)
{
	struct profile *copy = profile_new();
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(frame_id));

	copy->start_time = profile->start_time;
	copy->duration = profile->duration;
	copy->finished_by_loader = profile->finished_by_loader;
	copy->period = profile->period;
	copy->title = profile_text(copy, profile->title);
	memcpy(copy->flawed, profile->flawed, sizeof(copy->flawed));
	g_ptr_array_extend(copy->vms, profile->vms, copy_line, NULL);
	g_ptr_array_extend(copy->notes, profile->notes, copy_line, NULL);

	for (unsigned i = 0; i < profile->stacks->len; i++) {
		const struct stack *stack = profile->stacks->pdata[i];
		struct labels labels = copy_labels(copy, &stack->labels);

		g_array_set_size(frames, 0);
		for (uint32_t depth = 0; depth < stack->depth; depth++)
			append_expanded(copy, profile_frame_at(profile, stack->frames[depth]),
					frames);
		profile_add(copy, &labels, (frame_id *)frames->data, frames->len, stack->count);
	}
	return copy;
}
