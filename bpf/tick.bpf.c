/*
 * The tick program. On each CPU-clock tick of a task in scope it queues one record: the kernel's
 * frames from the stackmap, the user frames from the walker and, on a VM's thread, the tag and the
 * exit frame. It only reads, and it leaves every judgement to the loader.
 */
#include "bpf/cgroup.h"
#include "bpf/rule_tables.h"
#include "bpf/scope.h"
#include "bpf/walk.h"

#include <linux/bpf_perf_event.h>

#include <bpf/bpf_tracing.h>

#define KERNEL_SYMBOL_SIZE 512
/* Unwind data may still point below sp, to a register that was just popped. */
#define RED_ZONE 128
#define COPIES_IN_ROOM 12
#define STEPS_PER_CLOCK_READING 64
#define USER_64_BIT_CODE 0x33
#define MAX_RECORD_FRAMES (2 * MAX_STACKMAP_FRAMES + MAX_WALKED_FRAMES)

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u32 stackmap_bytes;
const volatile bool unwinds_by_rules;
const volatile __u64 period;

__u8 active_stackmap;
bool loader_is_asleep;
/* Ticks that found both the ring and `lost` full. */
__u64 lost_anonymously;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* Ticks fill one stackmap while the other waits to be emptied; see user/capture/stackmap.c. */
struct stackmap {
	__uint(type, BPF_MAP_TYPE_STACK_TRACE);
	__uint(max_entries, STACKMAP_BUCKETS);
	__uint(key_size, sizeof(__u32));
} stackmap0 SEC(".maps"), stackmap1 SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct process_settings);
} settings SEC(".maps");

/* How many executable pages each process had at its last tick. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_PROCESSES / 2);
	__type(key, __u32);
	__type(value, __u64);
} code_pages SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, struct lost_key);
	__type(value, __u64);
} lost SEC(".maps");

struct draft {
	struct walk_state walk;
	struct sample_record record;
	/* The copy follows the last frame, wherever that is. */
	__u64 frames[MAX_RECORD_FRAMES];
	__u8 room_for_copy[sizeof(struct stack_copy) + MAX_COPIED_PAGES * STACK_PAGE_SIZE];
};

/* One for each CPU; a per-CPU map holds nothing this large. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct draft);
} drafts SEC(".maps");

/* For a process that the loader has not seen yet. */
static struct process_settings no_settings;

static bool read_user(void *into, __u32 size, __u64 address)
{
	return bpf_probe_read_user(into, size, (void *)address) == 0;
}

static bool walk_read(const struct walker *walker, void *into, __u32 size, __u64 address)
{
	return read_user(into, size, address);
}

static const struct unwind_rule *walk_find_rule(const struct walker *walker, __u64 address)
{
	const struct process_settings *process = walker->context;
	const struct unwind_rule *rule = &rules[rule_id_in_process(process, address) % MAX_RULES];

	if (rule->kind == RULE_MANAGED && walker->state->is_behind_entry_frame)
		return &rules[process->trampoline_rule % MAX_RULES];
	return rule;
}

struct timed_walk {
	struct walker walker;
	__u64 deadline;
};

static long walk_callback(__u32 step, const struct timed_walk *walk)
{
	if (step % STEPS_PER_CLOCK_READING == 0 && walk->walker.state->count > SURE_WALKED_FRAMES &&
	    bpf_ktime_get_ns() > walk->deadline)
		return true;
	return !walk_step(&walk->walker);
}

/* Shows the verifier a bound that holds by construction. */
static __always_inline __u64 at_most(__u64 value, __u64 limit)
{
	barrier_var(value);
	return value < limit ? value : limit;
}

static struct stack_ref capture_stack(void *ctx, __u8 stackmap, __u64 flags, __u64 *room)
{
	void *map = stackmap ? (void *)&stackmap1 : (void *)&stackmap0;
	long id = bpf_get_stackid(ctx, map, flags);

	if (id >= 0)
		return (struct stack_ref){ .id = (__s32)id };

	/* The bucket holds another stack, so this one travels in the record. */
	long bytes = bpf_get_stack(ctx, room, stackmap_bytes, flags);

	return (struct stack_ref){ .id = -1, .inline_frames = bytes > 0 ? (__u64)bytes / 8 : 0 };
}

/* Returns whether the task is one of the VM's threads. */
static bool read_vm_thread(struct task_struct *task, const struct vm_descriptor *vm,
			   struct sample_record *record)
{
	__u64 thread;

	return read_user(&thread, sizeof(thread), task->thread.fsbase + vm->thread_slot) &&
	       thread && read_user(&record->tag, sizeof(__u64), thread + vm->tag_offset) &&
	       read_user(&record->exit_fp, sizeof(__u64), thread + vm->exit_fp_offset);
}

static void take_registers(struct walk_state *walk, const struct pt_regs *regs)
{
	*walk = (struct walk_state){
		.registers = { regs->rax, regs->rdx, regs->rcx, regs->rbx, regs->rsi, regs->rdi,
			       regs->rbp, regs->rsp, regs->r8, regs->r9, regs->r10, regs->r11,
			       regs->r12, regs->r13, regs->r14, regs->r15 },
		.pc = regs->rip,
	};
}

static void walk_user_stack(const struct process_settings *process, struct draft *draft,
			    __u64 *room)
{
	struct sample_record *record = &draft->record;
	struct walk_state *walk = &draft->walk;
	struct timed_walk timed = { { walk, room, &process->vm, process },
				    record->time + period / 2 };

	walk_begin(walk, record->exit_fp);
	if (!unwinds_by_rules) {
		/* The stackmap has the native frames below an exit frame. */
		walk->skips_native = walk->is_in_managed = true;
		if (record->exit_fp)
			walk_move_to_exit_frame(walk);
	}
	bpf_loop(MAX_WALK_STEPS, walk_callback, &timed, 0);
	record->walked_frames = walk->count;
	record->walk_end = walk->end;
}

/* A thread's own data lies just above its stack, and the first thread's arguments above its. */
static __u64 stack_end(struct task_struct *task, __u64 sp)
{
	__u64 thread_data = task->thread.fsbase, arguments = task->mm->start_stack;

	return thread_data > sp && (thread_data < arguments || arguments < sp) ? thread_data
	       : arguments > sp						       ? arguments
									       : ~0ULL;
}

/* Returns the copy's size. */
static __u64 copy_stack(struct task_struct *task, const struct walk_state *walk,
			struct stack_copy *copy)
{
	__u64 sp = walk->registers[REGISTER_SP], end = stack_end(task, sp);
	__u8 *pages = (__u8 *)(copy + 1);

	copy->state = *walk;
	copy->start = (sp - RED_ZONE) & ~(STACK_PAGE_SIZE - 1ULL);
	copy->pages = copy->readable_pages = 0;

	/* As the loader falls behind, copies shrink: a cut stack is better than many lost ones. */
	__s64 room = (__s64)(bpf_ringbuf_query(&samples, BPF_RB_RING_SIZE) / 8 * 7 -
			     bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA));
	__u64 limit = copy->start + (room > 0 ? (__u64)room / COPIES_IN_ROOM : 0);

	for (__u32 i = 0; i < MAX_COPIED_PAGES; i++) {
		__u64 page = copy->start + i * STACK_PAGE_SIZE;

		if (page > end || page >= limit)
			break;
		/* A large frame may have pages that were never touched. */
		if (read_user(pages + i * STACK_PAGE_SIZE, STACK_PAGE_SIZE, page)) {
			copy->readable_pages |= BIT(i);
			copy->pages = i + 1;
		}
	}
	return sizeof(*copy) + copy->pages * STACK_PAGE_SIZE;
}

/*
 * A perf map has no times, but its length at the tick says exactly which lines came before.
 * The file is reached through the loader's descriptor, as the target may have closed its own.
 */
static __u64 code_map_size(__u32 fd)
{
	struct file **open_files = BPF_CORE_READ(loader, files, fdt, fd);
	struct file *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(void *), open_files + fd);
	return BPF_CORE_READ(file, f_inode, i_size);
}

static void capture_user(void *ctx, struct task_struct *task, struct draft *draft, __u64 *room)
{
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	struct sample_record *record = &draft->record;
	const struct process_settings *process = bpf_map_lookup_elem(&settings, &record->pid);

	record->program = program_fingerprint(task->mm->start_code, task->mm->end_code,
					      task->mm->start_stack);
	record->user_pc = PT_REGS_IP(regs);
	record->user_sp = PT_REGS_SP(regs);
	record->user_fp = PT_REGS_FP(regs);
	read_user(record->stack_top, sizeof(record->stack_top), record->user_sp);

	if (!process || process->program != record->program)
		process = &no_settings;
	record->vm_id = process->vm_id;
	record->code_map_id = process->code_map_id;
	record->ranges_id = process->ranges_id;
	if (process->code_map_id)
		record->code_map_size = code_map_size(process->code_map_fd);
	if (process->vm_id)
		record->is_vm_thread = read_vm_thread(task, &process->vm, record);

	/* The kernel can follow a 32-bit process's frame pointers, and the walker cannot. */
	bool walks_native = unwinds_by_rules && regs->cs == USER_64_BIT_CODE;

	if (!walks_native && (!record->is_vm_thread || record->exit_fp)) {
		record->user_stack = capture_stack(ctx, record->stackmap, BPF_F_USER_STACK, room);
		room += at_most(record->user_stack.inline_frames, MAX_STACKMAP_FRAMES);
	}
	if (walks_native || record->is_vm_thread) {
		take_registers(&draft->walk, regs);
		walk_user_stack(process, draft, room);
	}
}

/* New code is worth a prompt look: it may be a VM starting, or a file about to vanish. */
static bool code_changed(struct task_struct *task, __u32 pid)
{
	__u64 pages = task->mm->exec_vm;
	__u64 *known = bpf_map_lookup_elem(&code_pages, &pid);

	if (known && *known == pages)
		return false;
	bpf_map_update_elem(&code_pages, &pid, &pages, BPF_ANY);
	return true;
}

/* A loader that has had work comes back by itself for the next batch. */
static __u64 wakeup_flag(bool urgent)
{
	if (!urgent && !loader_is_asleep &&
	    bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) <
		    bpf_ringbuf_query(&samples, BPF_RB_RING_SIZE) / 4)
		return BPF_RB_NO_WAKEUP;
	loader_is_asleep = false;
	return BPF_RB_FORCE_WAKEUP;
}

static void count_lost(const struct sample_record *record)
{
	struct lost_key key = { .pid = record->pid };
	__u64 zero = 0;

	__builtin_memcpy(key.process_name, record->process_name, COMM_SIZE);
	bpf_map_update_elem(&lost, &key, &zero, BPF_NOEXIST);

	__u64 *count = bpf_map_lookup_elem(&lost, &key);

	__sync_fetch_and_add(count ?: &lost_anonymously, 1);
}

SEC("perf_event")
int vmprof_tick(struct bpf_perf_event_data *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	int pid = pid_in_scope(task);
	__u32 cpu = bpf_get_smp_processor_id();
	struct draft *draft = bpf_map_lookup_elem(&drafts, &cpu);

	if (pid == OUT_OF_SCOPE || !draft)
		return 0;

	struct sample_record *record = &draft->record;
	__u64 pc = PT_REGS_IP(&ctx->regs);
	bool urgent = false;

	*record = (struct sample_record){
		.time = bpf_ktime_get_ns(),
		.pid = pid,
		.cgroup = note_cgroup(task, (struct cgroup_node *)draft->frames),
		.stackmap = active_stackmap,
		.kernel_stack.id = -1,
		.user_stack.id = -1,
	};
	BPF_CORE_READ_STR_INTO(&record->process_name, task, group_leader, comm);
	bpf_get_current_comm(record->thread_name, COMM_SIZE);

	if ((__s64)pc < 0) {
		record->kernel_pc = pc;
		record->kernel_stack = capture_stack(ctx, record->stackmap, 0, draft->frames);
	}

	__u64 kernel_frames = at_most(record->kernel_stack.inline_frames, MAX_STACKMAP_FRAMES);

	/* During exec the registers belong to one program and the memory to another. */
	if (task->mm && !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve)) {
		capture_user(ctx, task, draft, draft->frames + kernel_frames);
		urgent = code_changed(task, pid);
	}

	__u64 frames =
		at_most(kernel_frames + record->user_stack.inline_frames + record->walked_frames,
			MAX_RECORD_FRAMES);
	__u64 size = sizeof(*record) + frames * sizeof(__u64);

	if (record->walk_end == WALK_WANTS_RULE) {
		size += copy_stack(task, &draft->walk,
				   (struct stack_copy *)(draft->frames + frames));
		urgent = true;
	}
	size = at_most(size, sizeof(*draft) - sizeof(draft->walk));
	if (bpf_ringbuf_output(&samples, record, size, wakeup_flag(urgent)))
		count_lost(record);
	return 0;
}

char kernel_symbol[KERNEL_SYMBOL_SIZE];

/* Run by the loader. Asking the kernel for a few names is far cheaper than reading kallsyms. */
SEC("raw_tp")
int name_kernel_pc(__u64 *arguments)
{
	BPF_SNPRINTF(kernel_symbol, sizeof(kernel_symbol), "%ps", arguments[0]);
	return 0;
}
