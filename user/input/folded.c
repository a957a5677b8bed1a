/* Lines of frames joined by ";", each with a count after its last blank. */
#include "user/input/reader.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct folded {
	struct profile *profile;
	GHashTable *ids; /* of frames whose kind their name alone decides, plus one; by raw name */
	GArray *frames;
	size_t lines, lines_with_two_counts;
};

static frame_id frame_named(struct folded *folded, char *raw, const char *caller)
{
	frame_id known = GPOINTER_TO_UINT(g_hash_table_lookup(folded->ids, raw));

	if (known)
		return known - 1;

	const char *name = profile_text(folded->profile, raw);
	frame_id id =
		profile_frame(folded->profile, (struct frame){ name, kind_of_name(name, caller) });

	if (*name != '[')
		g_hash_table_insert(folded->ids, raw, GUINT_TO_POINTER(id + 1));
	return id;
}

static const char *read_line(struct folded *folded, char *line)
{
	struct profile *profile = folded->profile;
	char *digits = line + strlen(line);
	const char *caller = NULL;
	uint64_t count;

	while (digits > line && !g_ascii_isspace(digits[-1]))
		digits--;
	if (digits == line || digits[strspn(digits, G_CSET_DIGITS)])
		return "it does not end in a space and a whole number, so this is a cut file or not folded stacks";
	if (!g_ascii_string_to_unsigned(digits, 10, 0, INT64_MAX - profile->total, &count, NULL))
		return TOO_MUCH;
	digits[-1] = '\0';

	const char *blank = strrchr(line, ' ');

	folded->lines++;
	folded->lines_with_two_counts +=
		blank && blank[1] && !blank[1 + strspn(blank + 1, G_CSET_DIGITS)];

	g_array_set_size(folded->frames, 0);
	for (char *name; (name = strsep(&line, ";"));) {
		frame_id id = frame_named(folded, name, caller);

		if (folded->frames->len == MAX_INPUT_DEPTH)
			return TOO_DEEP;
		g_array_append_val(folded->frames, id);
		caller = profile_frame_at(profile, id)->name;
	}

	const frame_id *frames = (frame_id *)folded->frames->data;
	struct labels labels = { .process = profile_frame_at(profile, frames[0])->name };

	label_by_frames(profile, frames, folded->frames->len, &labels);
	if (count)
		profile_add(profile, &labels, frames, folded->frames->len, count);
	return NULL;
}

char *read_folded(char *text, size_t size, struct profile *profile)
{
	g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(frame_id));
	struct folded folded = { profile, ids, frames };

	profile->is_foreign = true;
	for (size_t number = 1; *text; number++) {
		/* Files that were joined have one each. */
		char *line = text + (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK))
					     ? 0
					     : strlen(BYTE_ORDER_MARK));
		char *end = line + strcspn(line, "\r\n");

		text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
		*end = '\0';

		const char *problem = *g_strchomp(line) ? read_line(&folded, line) : NULL;

		if (problem)
			return g_strdup_printf("line %zu: %s", number, problem);
	}
	if (folded.lines > 1 && folded.lines_with_two_counts == folded.lines)
		return g_strdup(
			"its lines have two counts, as a comparison's do; give one of its two profiles");
	return NULL;
}
