/* What the spelling of a frame says about it, in our own files and in those of perf and py-spy. */
#include "user/input/reader.h"

static int flaw_marked_by(const char *name)
{
	for (int flaw = FLAW_LOST_IN_FILE; flaw <= FLAW_GAP_IN_FILE; flaw++) {
		if (!strcmp(name, flaw_descriptions[flaw].mark))
			return flaw;
	}
	return -1;
}

static bool has_entries(const char *tag)
{
	return !g_strcmp0(tag, "[Native]") || !g_strcmp0(tag, "[Runtime]");
}

enum frame_kind kind_of_name(const char *name, const char *caller)
{
	if (*name == '[' && flaw_marked_by(name) >= 0)
		return FRAME_MARK;
	/* perf puts brackets around a library's name, which is seldom capitalised. */
	if (*name == '[' && g_str_has_suffix(name, "]") &&
	    ((g_ascii_isupper(name[1]) && !strchr(name, '.')) || has_entries(caller)))
		return FRAME_TAG;
	if (g_str_has_suffix(name, "_[k]"))
		return FRAME_KERNEL;
	return g_str_has_suffix(name, "_[j]") || strstr(name, ".py:") ? FRAME_MANAGED
								      : FRAME_NATIVE;
}

static const char *without_brackets(struct profile *profile, const char *name)
{
	g_autofree char *inner = g_strndup(name + 1, strlen(name) - 2);

	return profile_text(profile, inner);
}

void label_by_frames(struct profile *profile, const frame_id *frames, uint32_t depth,
		     struct labels *labels)
{
	for (uint32_t i = 0; i < depth; i++) {
		const struct frame *frame = profile_frame_at(profile, frames[i]);
		int flaw = frame->kind == FRAME_MARK ? flaw_marked_by(frame->name) : -1;

		if (flaw >= 0)
			labels->flaws |= 1U << flaw;
		else if (frame->kind == FRAME_TAG && i &&
			 has_entries(profile_frame_at(profile, frames[i - 1])->name))
			labels->vm_entry =
				labels->vm_entry ?: without_brackets(profile, frame->name);
		else if (frame->kind == FRAME_TAG)
			labels->vm_tag = labels->vm_tag ?: without_brackets(profile, frame->name);
	}
}
