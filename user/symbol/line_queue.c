#include "user/symbol/line_queue.h"

#include "user/symbol/demangle.h"
#include "user/symbol/source_lines.h"

struct line_queue {
	struct profile *profile;
	GHashTable *waiting; /* for each binary, its frames' ids by address */
};

static void release_binary(void *binary)
{
	((struct binary *)binary)->users--;
}

struct line_queue *line_queue_new(struct profile *profile)
{
	struct line_queue *queue = g_new(struct line_queue, 1);

	queue->profile = profile;
	queue->waiting = g_hash_table_new_full(NULL, NULL, release_binary,
					       (GDestroyNotify)g_hash_table_unref);
	return queue;
}

struct line_queue *line_queue_detach(struct line_queue *queue, struct profile *detached)
{
	struct line_queue *other = line_queue_new(detached);
	GHashTable *empty = other->waiting;

	other->waiting = queue->waiting;
	queue->waiting = empty;
	return other;
}

void line_queue_free(struct line_queue *queue)
{
	g_hash_table_unref(queue->waiting);
	g_free(queue);
}

frame_id line_queue_frame(struct line_queue *queue, struct binary *binary, struct frame frame)
{
	GHashTable *frames = g_hash_table_lookup(queue->waiting, binary);
	void *id;

	if (!frames) {
		frames = g_hash_table_new(NULL, NULL);
		g_hash_table_insert(queue->waiting, binary, frames);
		binary->users++;
	}
	if (!g_hash_table_lookup_extended(frames, GSIZE_TO_POINTER(frame.address), NULL, &id)) {
		id = GUINT_TO_POINTER(profile_provisional_frame(queue->profile, frame));
		g_hash_table_insert(frames, GSIZE_TO_POINTER(frame.address), id);
	}
	return GPOINTER_TO_UINT(id);
}

static void add_line(struct profile *profile, struct source_lines *lines, frame_id id)
{
	struct frame frame = *profile_frame_at(profile, id);
	g_autoptr(GArray) places = source_lines_at(lines, frame.address);

	for (unsigned i = 0; i < places->len; i++) {
		const struct source_place *place = &g_array_index(places, struct source_place, i);
		g_autofree char *inlined_name = place->function ? demangle(place->function) : NULL;

		frame.line = profile_line(profile, (struct source_line){ inlined_name ?: frame.name,
									 place->file, place->line,
									 frame.line });
	}
	profile_revise_frame(profile, id, frame);
}

static int compare_units(const void *a, const void *b, void *lines)
{
	uint64_t left = source_lines_unit_at(lines, GPOINTER_TO_SIZE(a)),
		 right = source_lines_unit_at(lines, GPOINTER_TO_SIZE(b));

	return (left > right) - (left < right);
}

static gboolean resolve_binary(void *item, void *frames, void *context)
{
	const struct binary *binary = item;
	struct profile *profile = context;
	struct source_lines *lines = source_lines_new(binary->dwarf, binary->shared_dwarf,
						      binary->dwarf_use == DWARF_UNLESS_COSTLY);
	g_autoptr(GList) addresses = g_hash_table_get_keys(frames);
	frame_id any = GPOINTER_TO_UINT(g_hash_table_lookup(frames, addresses->data));
	const char *path = profile_frame_at(profile, any)->module->path;

	if (lines)
		addresses = g_list_sort_with_data(addresses, compare_units, lines);
	else
		profile_say(
			profile->notes,
			"%s has no source lines: its DWARF is damaged, incomplete or over 1 GiB.",
			path);
	for (const GList *at = addresses; lines && at; at = at->next)
		add_line(profile, lines, GPOINTER_TO_UINT(g_hash_table_lookup(frames, at->data)));
	if (lines && source_lines_skipped_any(lines))
		profile_say(profile->notes,
			    "%s has a line table of over 1 MiB, which is read only with --inlines.",
			    path);
	source_lines_free(lines);
	return TRUE;
}

void line_queue_resolve(struct line_queue *queue)
{
	g_hash_table_foreach_remove(queue->waiting, resolve_binary, queue->profile);
}
