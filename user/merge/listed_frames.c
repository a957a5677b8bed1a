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

static bool is_placed(const struct list *list)
{
	return list->next == list->end &&
	       (!list->reading->listed_frames || list->reading->list_is_whole);
}

/* The walk did not reach the list's native frames, or cannot tell those from the ones above them.
 */
static void cut_at_last_run(struct trace *trace, const struct list *list)
{
	if (trace->end == WALK_AT_ROOT || !trace->tick->is_unwound ||
	    !list->reading->list_is_whole) {
		trace->count = MIN(trace->count, list->placed_count);
		trace->end = trace->record->listed_frames == MAX_LISTED_FRAMES ? WALK_TOO_DEEP
									       : WALK_BROKEN;
	}
}

/* Anchors lie on the stack, so they order the runs of different VMs. Returns NULL after the last.
 */
static struct list *list_of_innermost_run(struct list lists[MAX_VMS])
{
	struct list *innermost = NULL;
	uint64_t lowest = 0;

	for (struct list *list = lists; list < lists + MAX_VMS; list++) {
		uint64_t anchor = 0;

		for (const struct listed_frame *frame = list->next; frame < list->end && !anchor;
		     frame++)
			anchor = frame->anchor;
		anchor = anchor ?: UINT64_MAX;
		if (list->next < list->end && (!innermost || anchor < lowest)) {
			innermost = list;
			lowest = anchor;
		}
	}
	return innermost;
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
	for (const struct list *list = lists; list < lists + MAX_VMS; list++) {
		if (!is_placed(list))
			cut_at_last_run(trace, list);
	}
	for (struct list *list; (list = list_of_innermost_run(lists));) {
		trace_append(trace, trace_gap(FLAW_UNPLACED));
		append_run(trace, list);
	}
}
