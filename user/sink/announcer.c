#include "user/sink/announcer.h"

#include "user/base/log.h"
#include "user/output/summary.h"

#define MAX_REMEMBERED_NOTES 4096

struct announcer {
	struct announcement_options options;
	GHashTable *shown_notes;
};

struct announcer *announcer_new(struct announcement_options options)
{
	struct announcer *announcer = g_new(struct announcer, 1);

	*announcer = (struct announcer){ options, g_hash_table_new_full(g_str_hash, g_str_equal,
									g_free, NULL) };
	return announcer;
}

void announcer_free(struct announcer *announcer)
{
	g_hash_table_unref(announcer->shown_notes);
	g_free(announcer);
}

void announce(struct announcer *announcer, const struct profile *profile, struct renderer *renderer)
{
	if (!announcer->options.is_series) {
		renderer_summarize(renderer, announcer->options.rows, stderr);
		return;
	}
	if (g_hash_table_size(announcer->shown_notes) > MAX_REMEMBERED_NOTES)
		g_hash_table_remove_all(announcer->shown_notes);
	for (unsigned i = 0; i < profile->notes->len; i++) {
		if (g_hash_table_add(announcer->shown_notes, g_strdup(profile->notes->pdata[i])))
			log_line("%s", (const char *)profile->notes->pdata[i]);
	}
}
