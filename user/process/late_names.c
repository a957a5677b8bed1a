#include "user/process/late_names.h"

#include "user/base/clock.h"
#include "vmmap/base/range_map.h"

/* A VM that has long been silent makes little code, so slices lengthen and stay few. */
#define MIN_SLICE (10 * MILLISECOND)
#define GROWTH_DIVISOR 16

struct draft {
	frame_id frame;
	uint64_t first_tick;
};

struct slice {
	uint64_t first_tick, last_tick;
	struct range_map *drafts; /* of one byte each */
};

static void free_slice(void *slice)
{
	range_map_free(((struct slice *)slice)->drafts);
	g_free(slice);
}

void late_names_clear(struct late_names *late)
{
	g_queue_clear_full(&late->slices, free_slice);
	late->is_open = false;
}

bool late_names_move_to(struct late_names *late, uint64_t time, bool records_may_come)
{
	struct slice *slice = late->is_open ? g_queue_peek_tail(&late->slices) : NULL;

	if (!late->is_open)
		late->open_since = time;
	late->is_open = records_may_come;
	if (!late->is_open)
		return false;
	if (slice &&
	    time < slice->first_tick + MAX(MIN_SLICE, (time - late->open_since) / GROWTH_DIVISOR)) {
		slice->last_tick = time;
		return false;
	}
	g_queue_push_tail(
		&late->slices,
		g_memdup2(&(struct slice){ time, time, range_map_new(NULL) }, sizeof(*slice)));
	return true;
}

void late_names_add(struct late_names *late, uint64_t address, frame_id frame)
{
	struct slice *slice = g_queue_peek_tail(&late->slices);
	struct draft draft = { frame, slice->last_tick };

	range_map_insert(slice->drafts, (struct span){ address, address + 1 },
			 g_rc_box_dup(sizeof(draft), &draft));
}

void late_names_apply(struct late_names *late, const struct code_entry *entry, rename_fn *rename,
		      void *context)
{
	late->is_open = false;
	while (late->slices.length &&
	       ((struct slice *)g_queue_peek_head(&late->slices))->last_tick < entry->time)
		free_slice(g_queue_pop_head(&late->slices));

	for (const GList *item = late->slices.head; item; item = item->next) {
		const struct range_map *drafts = ((struct slice *)item->data)->drafts;

		for (const struct range *at = range_map_next(drafts, entry->span.start);
		     at && at->span.start < entry->span.end;
		     at = range_map_next(drafts, at->span.end)) {
			const struct draft *draft = at->value;

			rename(context, draft->frame, at->span.start,
			       entry->time <= draft->first_tick && *entry->name ? entry : NULL);
		}
	}
}
