/* The walker of bpf/walk.h at a tick, and the copy of the stack with which the loader goes on. */
#pragma once

#include "bpf/kernel_types.h"
#include "bpf/rule_tables.h"
#include "bpf/user_memory.h"
#include "bpf/walk.h"

/* Unwind data may still point below sp, to a register that was just popped. */
#define RED_ZONE 128
#define COPIES_IN_ROOM 12
#define STEPS_PER_CLOCK_READING 64

const volatile bool unwinds_by_rules;

static __always_inline bool walk_read(const struct walker *walker, void *into, __u32 size,
				      __u64 address)
{
	struct draft *draft = ((const struct loop *)walker->context)->draft;

	if (size != sizeof(__u64) && size != sizeof(struct frame_record))
		return read_user(into, size, address);
	return read_near(draft, address, into) &&
	       (size == sizeof(__u64) ||
		read_near(draft, address + sizeof(__u64), (__u64 *)into + 1));
}

static __u32 cached_rule_id(const struct loop *loop, __u64 address)
{
	struct cached_rule *cached =
		&loop->draft->cached_rules[(address ^ address >> 10) % CACHED_RULES];

	if (cached->address != address || cached->settings_serial != loop->draft->settings_serial ||
	    !cached->id)
		*cached = (struct cached_rule){ address, loop->draft->settings_serial,
						rule_id_in_process(loop->process, address) };
	return cached->id;
}

static const struct unwind_rule *walk_find_rule(const struct walker *walker, __u64 address)
{
	const struct loop *loop = walker->context;
	const struct rule_arena *tables = bpf_map_lookup_elem(&arena, &(__u32){ 0 });

	if (!tables)
		return NULL;

	const struct unwind_rule *rule = &tables->rules[cached_rule_id(loop, address) % MAX_RULES];

	if (rule->kind == RULE_MANAGED && walker->state->is_behind_entry_frame)
		return &tables->rules[loop->process->trampoline_rule % MAX_RULES];
	return rule->kind == RULE_CFA && (rule->flags & ONLY_IN_CALLS) && walker->state->pc_is_exact
		       ? NULL
		       : rule;
}

static __always_inline struct walker walker_of(const struct loop *loop)
{
	return (struct walker){
		.state = &loop->draft->walk,
		.frames = (__u64 *)loop->draft->tail,
		.vm = &loop->process->vm,
		.interpreted = loop->draft->list,
		.interpreted_count = loop->draft->record.interpreted_frames,
		.context = loop,
	};
}

__noinline int take_step(const struct process_settings *process, struct draft *draft)
{
	if (!process || !draft)
		return false;

	struct loop loop = { process, draft };
	struct walker walker = walker_of(&loop);

	return walk_step(&walker);
}

/* A thread's own data lies just above its stack, and the first thread's arguments above its. */
static __u64 stack_end(__u64 sp)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 thread_data = THREAD_POINTER(task), arguments = task->mm->start_stack;

	return thread_data > sp && (thread_data < arguments || arguments < sp) ? thread_data
	       : arguments > sp						       ? arguments
									       : ~0ULL;
}

static __u64 copy_start(const struct draft *draft)
{
	return (draft->walk.registers[REGISTER_SP] - RED_ZONE) & ~(STACK_PAGE_SIZE - 1ULL);
}

/* As the loader falls behind, copies shrink: a cut stack is better than many lost ones. */
static __u64 copy_allowance(void)
{
	__s64 room = (__s64)(bpf_ringbuf_query(&samples, BPF_RB_RING_SIZE) / 8 * 7 -
			     bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA));

	return room > 0 ? (__u64)room / COPIES_IN_ROOM : 0;
}

/* Rather than lose the managed frames to a shrunken copy, gives up the native ones. */
__noinline int skip_new_code(const struct process_settings *process, struct draft *draft)
{
	if (!process || !draft || draft->walk.end != WALK_WANTS_RULE || !draft->walk.next_exit_fp)
		return false;

	struct loop loop = { process, draft };
	struct walker walker = walker_of(&loop);
	__u64 allowance = copy_allowance();

	if (allowance >= MAX_COPIED_PAGES * STACK_PAGE_SIZE ||
	    allowance >= stack_end(draft->walk.registers[REGISTER_SP]) - copy_start(draft))
		return false;
	draft->walk.end = WALK_TOO_DEEP;
	return walk_fail(&walker, WALK_NO_RULE);
}

static long walk_callback(__u32 step, const struct loop *loop)
{
	struct draft *draft = loop->draft;

	if (step % STEPS_PER_CLOCK_READING == 0 && draft->walk.count > SURE_WALKED_FRAMES &&
	    bpf_ktime_get_ns() > draft->record.header.time + period / 2)
		return true;
	return !take_step(loop->process, draft) && !skip_new_code(loop->process, draft);
}

/* The draft's walk has the registers. The frames go to the start of its tail. */
__noinline int walk_user_stack(const struct process_settings *process, struct draft *draft)
{
	if (!process || !draft)
		return 0;

	struct loop loop = { process, draft };
	struct walker walker = walker_of(&loop);
	struct sample_record *record = &draft->record;
	struct walk_state *walk = &draft->walk;

	walk_begin(&walker, &record->vm);
	if (!unwinds_by_rules) {
		/* The stackmap has the native frames below an exit frame. */
		walk->skips_native = walk->is_in_managed = true;
		if (record->vm.exit_fp)
			walk_move_to_exit_frame(walk);
	}
	bpf_loop(MAX_WALK_STEPS, walk_callback, &loop, 0);
	record->walked_frames = walk->count;
	record->walk_end = walk->end;
	return 0;
}

struct copying {
	struct stack_copy *copy;
	__u64 end;
};

/* A large frame may have pages that were never touched, so a failure is not the end. */
static long copy_page(__u32 index, const struct copying *copying)
{
	struct stack_copy *copy = copying->copy;
	__u64 offset = at_most(index, MAX_COPIED_PAGES - 1) * STACK_PAGE_SIZE;

	if (copy->start + offset >= copying->end)
		return true;
	if (read_user((__u8 *)(copy + 1) + offset, STACK_PAGE_SIZE, copy->start + offset)) {
		copy->readable_pages |= BIT(index);
		copy->pages = index + 1;
	}
	return false;
}

/* Returns the size of the copy, which it puts at `offset` in the tail. */
__noinline __u64 copy_stack(struct draft *draft, __u64 offset)
{
	if (!draft)
		return 0;

	struct stack_copy *copy =
		(void *)(draft->tail + at_most(offset, MAX_FRAMES_SIZE + MAX_LIST_SIZE));

	copy->state = draft->walk;
	copy->start = copy_start(draft);
	copy->pages = copy->readable_pages = 0;

	__u64 end = stack_end(draft->walk.registers[REGISTER_SP]);
	__u64 limit = copy->start + copy_allowance();

	bpf_loop(MAX_COPIED_PAGES, copy_page, &(struct copying){ copy, end < limit ? end : limit },
		 0);
	return sizeof(*copy) + copy->pages * STACK_PAGE_SIZE;
}
