#include "user/profile/filter.h"

enum verdict {
	IS_FOCUS = 1,
	IS_IGNORED = 2
};

bool filter_narrows(const struct filter *filter)
{
	return filter->focus || filter->ignore || filter->tag || filter->process ||
	       filter->thread || filter->container;
}

void filter_clear(struct filter *filter)
{
	g_clear_pointer(&filter->focus, g_regex_unref);
	g_clear_pointer(&filter->ignore, g_regex_unref);
	g_clear_pointer(&filter->verdicts, g_free);
}

static bool matches(const GRegex *pattern, const struct frame *frame)
{
	for (const struct source_line *line = frame->line; pattern && line && line->inlined_into;
	     line = line->inlined_into) {
		if (g_regex_match(pattern, line->function, 0, NULL))
			return true;
	}
	return pattern && g_regex_match(pattern, frame->name, 0, NULL);
}

void filter_begin(struct filter *filter, const struct profile *profile)
{
	filter->verdicts = g_realloc(filter->verdicts, profile->frames->len);
	for (frame_id id = 0; id < profile->frames->len; id++) {
		const struct frame *frame = profile_frame_at(profile, id);

		filter->verdicts[id] = (matches(filter->focus, frame) ? IS_FOCUS : 0) |
				       (matches(filter->ignore, frame) ? IS_IGNORED : 0);
	}
}

static bool is_tag(const char *wanted, const char *label)
{
	size_t length = label ? strlen(label) : 0;

	return label &&
	       (!strcmp(wanted, label) || (*wanted == '[' && !strncmp(wanted + 1, label, length) &&
					   !strcmp(wanted + 1 + length, "]")));
}

static bool is_process(const char *wanted, const struct labels *labels)
{
	uint64_t pid;

	return !g_strcmp0(wanted, labels->process) ||
	       (g_ascii_string_to_unsigned(wanted, 10, 1, UINT32_MAX, &pid, NULL) &&
		pid == labels->pid);
}

bool filter_keeps(const struct filter *filter, const struct stack *stack)
{
	const struct labels *labels = &stack->labels;
	unsigned verdict = filter->focus ? 0 : IS_FOCUS;

	for (uint32_t depth = 0; depth < stack->depth; depth++)
		verdict |= filter->verdicts[stack->frames[depth]];
	return verdict == IS_FOCUS &&
	       (!filter->tag || is_tag(filter->tag, labels->vm_tag ?: NO_TAG) ||
		is_tag(filter->tag, labels->vm_entry)) &&
	       (!filter->process || is_process(filter->process, labels)) &&
	       (!filter->thread || !g_strcmp0(filter->thread, labels->thread)) &&
	       (!filter->container ||
		(labels->container && g_str_has_prefix(labels->container, filter->container)));
}
