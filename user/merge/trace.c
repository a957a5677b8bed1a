#include "user/merge/trace.h"

/* The slots that the walk read from a frame follow its address. Returns how many there were. */
static uint32_t take_slots(const struct tick *tick, uint32_t from, struct code_query *query)
{
	uint32_t count = 0;

	for (; from + count < tick->walked_count && tick->walked[from + count].kind == WALKED_SLOT;
	     count++) {
		if (count < VM_SLOTS)
			query->slots[count] = tick->walked[from + count].value;
	}
	return count;
}

void trace_begin(struct trace *trace, const struct tick *tick, struct sites *sites,
		 struct vm_set *vms)
{
	struct code_query leaf = { tick->record->user_pc };

	take_slots(tick, 0, &leaf);
	memset(trace, 0, offsetof(struct trace, frames));
	trace->tick = tick;
	trace->record = tick->record;
	trace->sites = sites;
	trace->vms = vms;
	trace->leaf = sites_find(sites, leaf);
	trace->end = tick->walk_end;
	trace_append(trace,
		     (struct trace_frame){ TRACE_CODE, .is_certain = true, .site = trace->leaf });
}

/* A return address may be the first byte of the next function, so it is the call that is named. */
struct trace_frame trace_call(const struct trace *trace, uint64_t address)
{
	return (struct trace_frame){ TRACE_CODE, .site = sites_at(trace->sites, address - 1) };
}

void trace_add_walk(struct trace *trace)
{
	const struct tick *tick = trace->tick;

	for (uint32_t i = 0; i < tick->walked_count; i++) {
		struct walked_frame walked = tick->walked[i];
		struct code_query query = { (uint64_t)walked.value -
					    (walked.kind == WALKED_RETURN) };
		struct trace_frame frame = { .vm = walked.vm % MAX_VMS };

		switch (walked.kind) {
		case WALKED_RETURN:
		case WALKED_EXACT:
			i += take_slots(tick, i + 1, &query);
			frame.site = sites_find(trace->sites, query);
			frame.is_certain = frame.site && walked.kind == WALKED_EXACT;
			break;
		case WALKED_EXIT:
			frame.kind = TRACE_EXIT;
			break;
		case WALKED_ANCHOR:
			frame.kind = TRACE_ANCHOR;
			break;
		case WALKED_GAP:
			frame = trace_gap(FLAW_NATIVE_GAP);
			break;
		case WALKED_GUESS:
			frame = trace_gap(FLAW_CALLER_GAP);
			break;
		default:
			continue;
		}
		trace_append(trace, frame);
	}
}

void trace_insert(struct trace *trace, uint32_t index, struct trace_frame frame)
{
	g_assert(index <= trace->count && trace->count < MAX_TRACE_FRAMES);
	memmove(&trace->frames[index + 1], &trace->frames[index],
		(trace->count++ - index) * sizeof(frame));
	trace->frames[index] = frame;
}

void trace_append(struct trace *trace, struct trace_frame frame)
{
	g_assert(trace->count < MAX_TRACE_FRAMES);
	trace->frames[trace->count++] = frame;
}

void trace_remove(struct trace *trace, uint32_t index, uint32_t count)
{
	if (index >= trace->count)
		return;
	trace->count -= MIN(count, trace->count - index);
	if (index < trace->count)
		memmove(&trace->frames[index], &trace->frames[index + count],
			(trace->count - index) * sizeof(*trace->frames));
}

struct site *trace_code_at(const struct trace *trace, uint32_t index)
{
	return index < trace->count && trace->frames[index].kind == TRACE_CODE
		       ? trace->frames[index].site
		       : NULL;
}

bool trace_is_managed(const struct trace *trace, uint32_t index)
{
	const struct site *site = trace_code_at(trace, index);

	return site && site->is_managed;
}

bool trace_is_boundary(const struct trace *trace, uint32_t index)
{
	return trace->frames[index].kind == TRACE_EXIT || trace->frames[index].kind == TRACE_LISTED;
}

bool trace_is_believable(const struct trace *trace, uint32_t index)
{
	const struct trace_frame *frame = &trace->frames[index];

	return frame->kind != TRACE_CODE || frame->is_certain ||
	       (frame->site && site_ends_call(trace->sites, frame->site));
}

void trace_drop_to_boundary(struct trace *trace, uint32_t index)
{
	uint32_t end = index;

	while (end < trace->count && !trace_is_boundary(trace, end))
		end++;
	trace_remove(trace, index, end - index);
	if (index < trace->count)
		trace_insert(trace, index, trace_gap(FLAW_NATIVE_GAP));
	else
		trace->is_cut = true;
}
