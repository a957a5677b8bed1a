#include "user/merge/listed_frames.h"

/* One VM's listed frames that have no place yet. */
struct list {
	const struct vm_reading *reading;
	uint8_t vm;
	const struct listed_frame *next, *end;
	uint32_t placed_count; /* The trace's count after its last run. */
};

/* Appends frames up to and including the next that has an anchor. */
static void append_run(struct trace *trace, struct list *list)
{
	for (bool goes_on = true; goes_on && list->next < list->end; list->next++) {
		const struct listed_frame *listed = list->next;
		struct code_query query = { listed->pc, .is_listed = true,
					    .function = { listed->function, listed->serial,
							  list->reading->vm_id } };

		goes_on = !listed->anchor;
		if (listed->pc || !listed->anchor)
			trace_append(trace, (struct trace_frame){
						    TRACE_LISTED, list->vm,
						    .site = sites_find(trace->sites, query) });
	}
}

/* The interpreter's native frame is the last one, unless an exit mark follows it. */
static void drop_interpreter(struct trace *trace)
{
	bool has_exit_mark = trace->count && trace->frames[trace->count - 1].kind == TRACE_EXIT;
	uint32_t index = trace->count - has_exit_mark - 1;
	const struct site *site = trace_code_at(trace, index);

	if (!site || site->is_managed)
		return;
	trace->leaf_is_interpreter |= index == 0;
	trace_remove(trace, index, 1);
}

/* The walk did not reach their native frames, or cannot tell those from the ones above them. */
static void append_unplaced(struct trace *trace, struct list *list)
{
	const struct tick *tick = trace->tick;

	if (trace->end == WALK_AT_ROOT || !tick->is_unwound || !list->reading->list_is_whole) {
		trace->count = MIN(trace->count, list->placed_count);
		trace->end = tick->record->listed_frames == MAX_LISTED_FRAMES ? WALK_TOO_DEEP
									      : WALK_BROKEN;
	}
	while (list->next < list->end) {
		trace_append(trace, trace_gap(FLAW_UNPLACED));
		append_run(trace, list);
	}
}

void trace_place_listed_frames(struct trace *trace)
{
	static struct trace_frame walked[MAX_TRACE_FRAMES];
	const struct listed_frame *next = trace->tick->listed;
	uint32_t walked_count = trace->count;
	struct list lists[MAX_VMS];

	if (!trace->record->listed_frames)
		return;
	for (int vm = 0; vm < MAX_VMS; next = lists[vm++].end) {
		const struct vm_reading *reading = &trace->record->vms[vm];

		lists[vm] = (struct list){ reading, vm, next, next + reading->listed_frames, 1 };
	}
	memcpy(walked, trace->frames, walked_count * sizeof(*walked));
	trace->count = 0;
	for (uint32_t i = 0; i < walked_count; i++) {
		struct list *list = &lists[walked[i].vm];

		if (walked[i].kind != TRACE_ANCHOR) {
			trace_append(trace, walked[i]);
			continue;
		}
		if (list->next < list->end && list->next->pc)
			drop_interpreter(trace);
		append_run(trace, list);
		list->placed_count = trace->count;
	}
	for (struct list *list = lists; list < lists + MAX_VMS; list++) {
		if (list->next < list->end ||
		    (list->reading->listed_frames && !list->reading->list_is_whole))
			append_unplaced(trace, list);
	}
}
