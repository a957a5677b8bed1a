#include "user/merge/interpreted.h"

struct weave {
	struct process *process;
	const struct sample_record *record;
	const struct interpreted_frame *next, *end;
	__u64 *words;
	uint32_t count;
	bool replaces_leaf;
};

/* Up to and with the next that has an anchor. */
static void append_run(struct weave *weave)
{
	for (bool goes_on = true; goes_on && weave->next < weave->end; weave->next++) {
		struct interpreted_frame frame = *weave->next;

		goes_on = !frame.anchor;
		if (frame.pc || !frame.anchor)
			weave->words[weave->count++] =
				WALK_FRAME | functions_frame(&weave->process->functions,
							     weave->record->vm_id, frame);
	}
}

static bool is_native(const struct weave *weave, uint64_t address)
{
	const struct site *site = sites_at(&weave->process->sites, address);

	return site && !site->is_managed;
}

static void drop_interpreter(struct weave *weave)
{
	bool has_exit_mark = weave->count && weave->words[weave->count - 1] == WALK_EXIT;
	uint32_t before = weave->count - has_exit_mark;
	uint64_t last = before ? weave->words[before - 1] : 0;

	if (!before) {
		weave->replaces_leaf = is_native(weave, weave->record->user_pc);
	} else if (!(last & WALK_EXIT) &&
		   is_native(weave, (last & WALK_ADDRESS_MASK) - !(last & WALK_EXACT))) {
		weave->words[before - 1] = WALK_EXIT;
		weave->count--;
	}
}

/* Their native frames were not reached, or cannot be told from those above them. */
static void append_unplaced(struct weave *weave, struct tick *tick, uint32_t placed)
{
	const struct sample_record *record = weave->record;

	if (tick->walk_end == WALK_AT_ROOT || !tick->is_unwound || !record->list_is_whole) {
		weave->count = placed;
		tick->walk_end = record->interpreted_frames == MAX_INTERPRETED_FRAMES
					 ? WALK_TOO_DEEP
					 : WALK_BROKEN;
	}
	while (weave->next < weave->end) {
		weave->words[weave->count++] = WALK_UNPLACED;
		append_run(weave);
	}
}

bool weave_interpreted_frames(struct process *process, struct tick *tick)
{
	static __u64 words[MAX_STACKMAP_FRAMES + MAX_WALKED_FRAMES + 2 * MAX_INTERPRETED_FRAMES];
	const struct sample_record *record = tick->record;
	struct weave weave = { process, record, tick->interpreted,
			       tick->interpreted + record->interpreted_frames, words };
	uint32_t placed = 0;

	if (!record->interpreted_frames)
		return false;
	for (uint32_t i = 0; i < tick->walked.count; i++) {
		if (tick->walked.at[i] != WALK_ANCHOR) {
			words[weave.count++] = tick->walked.at[i];
			continue;
		}
		if (weave.next < weave.end && weave.next->pc)
			drop_interpreter(&weave);
		append_run(&weave);
		placed = weave.count;
	}
	if (weave.next < weave.end || !record->list_is_whole)
		append_unplaced(&weave, tick, placed);
	tick->walked = (struct addresses){ words, weave.count };
	return weave.replaces_leaf;
}
