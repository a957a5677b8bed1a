/* What the tick program and the loader tell each other. */
#pragma once

#include "bpf/descriptor.h"
#include "bpf/rules.h"

#define COMM_SIZE 16
/* The kernel's default perf_event_max_stack, which bounds what a stackmap can hold. */
#define MAX_STACKMAP_FRAMES 127
/* A compiler's garbage collector can be 5,000 frames deep. */
#define MAX_WALKED_FRAMES 8192
/* Past this many, a walk in a tick also ends when it has taken half of the period. */
#define SURE_WALKED_FRAMES 1100
#define MAX_INTERPRETED_FRAMES 2048
#define MAX_PART_SIZE 16384
/* Enough to reach past the registers that frameless stubs save. */
#define STACK_TOP_WORDS 6
#define STACKMAP_BUCKETS 1024
#define MAX_PROCESSES 32768
#define MAX_CGROUP_DEPTH 32

enum scope {
	SCOPE_LISTED,
	SCOPE_DESCENDANTS, /* of the loader */
	SCOPE_ALL,	   /* in the loader's PID namespace and those below it */
};

/* A walk gives return addresses, and these among them. */
#define WALK_ADDRESS_MASK ((1ULL << 62) - 1)
#define WALK_EXACT (1ULL << 62)	   /* with an address: the code was interrupted there */
#define WALK_EXIT (1ULL << 63)	   /* an exit frame: the frames that follow are managed */
#define WALK_GAP (WALK_EXIT | 1)   /* native frames were skipped */
#define WALK_GUESS (WALK_EXIT | 2) /* one frame may have been */

#define WALK_ANCHOR (WALK_EXIT | 3) /* the frame before runs the next interpreted frames */

#define STACK_PAGE_SIZE 4096
#define MAX_COPIED_PAGES 64

/* The loader's instructions for one process. An id of zero turns its part off. */
struct process_settings {
	__u64 serial;  /* no other settings have the same */
	__u64 program; /* they hold for this one only */
	struct vm_descriptor vm;
	__u32 vm_id;
	__u32 code_map_id;
	/* The loader's own descriptor of the process's perf map. */
	__u32 code_map_fd;
	__u32 ranges_id;
	__u64 trampoline_rule; /* of the VM's code between native code and a callback */
	struct code_range ranges[MAX_RANGES]; /* in order */
};

enum walk_end {
	WALK_NOT_TAKEN,
	WALK_AT_ROOT, /* of the thread, or at the outermost entry frame */
	WALK_WANTS_RULE,
	WALK_NO_RULE,
	WALK_BROKEN, /* the stack holds what no call could have put there */
	WALK_UNREADABLE,
	WALK_TOO_DEEP,
	WALK_STALE,
	/* Only the loader finds these: */
	WALK_PAST_COPY,
};

/* All that it takes to go on with a walk. */
struct walk_state {
	__u64 registers[REGISTER_COUNT];
	__u64 pc;
	__u64 next_exit_fp; /* where the native frames should lead; or zero */
	__u64 next_exit_pc;
	/* The words above the innermost managed function, or above sp; or the link register. */
	__u64 stack_top[STACK_TOP_WORDS];
	__u32 count;
	__u32 count_before_managed;
	__u32 interpreted_left; /* frames whose anchors are still above */
	__u32 has_met_managed;
	__u16 known_registers;
	__u8 end; /* enum walk_end */
	__u8 pc_is_exact;
	__u8 is_in_managed;
	__u8 is_behind_entry_frame;
	__u8 skips_native;
	__u8 stack_switches;
};

/* For a walk that wants a rule. The pages follow. */
struct stack_copy {
	struct walk_state state;
	__u64 start;
	__u64 pages;
	__u64 readable_pages; /* a bit each */
};

/* A stack in the stackmap or, when id is negative, `inline_frames` addresses in the record. */
struct stack_ref {
	__s32 id;
	__u32 inline_frames;
};

/* One with no pc only holds an anchor. See struct vm_frame_list. */
struct interpreted_frame {
	__u64 pc, anchor, function;
	__u32 serial, padding;
};

enum record_kind {
	RECORD_SAMPLE,
	RECORD_FUNCTION
};

struct record_header {
	__u64 time; /* CLOCK_MONOTONIC */
	__u32 pid;  /* as the loader's PID namespace numbers it */
	__u32 kind;
};

struct function_key {
	__u64 address;
	__u32 serial;
	__u32 vm_id;
};

/* Followed by copies of an interpreted function and of its parts. */
struct function_record {
	struct record_header header;
	struct function_key key;
	__u32 sizes[1 + VM_FUNCTION_PARTS];
};

/*
 * Followed by the walked frames, inline user frames, inline kernel frames and interpreted frames,
 * each leaf first, and after WALK_WANTS_RULE by a stack_copy.
 */
struct sample_record {
	struct record_header header;
	__u32 walked_frames, interpreted_frames;
	char process_name[COMM_SIZE];
	char thread_name[COMM_SIZE];

	__u64 cgroup;	 /* its id */
	__u64 program;	 /* tells the programs of one process apart: see program_fingerprint() */
	__u64 kernel_pc; /* zero for a tick in user mode */
	__u64 user_pc;	 /* zero for a task that has no user context */
	__u64 user_sp;
	__u64 user_fp;
	__u64 stack_top[STACK_TOP_WORDS]; /* as the walk left it */

	/* The ids say which settings were in force, as the loader may have changed them since. */
	__u32 vm_id;
	__u32 code_map_id;
	__u64 code_map_size;
	struct vm_reading vm;

	struct stack_ref kernel_stack;
	struct stack_ref user_stack;
	__u8 stackmap; /* which of the two holds the ids */
	__u8 walk_end; /* enum walk_end */
	__u8 is_vm_thread, list_is_whole, is_32_bit;
	__u8 padding[3];
	__u32 ranges_id;
	__u32 skipped_ticks; /* of the same thread, just before this one */
};

struct cgroup_node {
	__u64 parent; /* zero at the root */
	char name[256];
};

/* These three addresses are set by exec, and /proc/PID/stat shows them too. */
static inline __u64 program_fingerprint(__u64 start_code, __u64 end_code, __u64 start_stack)
{
	return start_code + (end_code << 16) + start_stack;
}

/* Whose ticks found the ring full. */
struct lost_key {
	__u32 pid;
	char process_name[COMM_SIZE];
};

_Static_assert(sizeof(struct process_settings) == 320 + 24 * MAX_RANGES, "no implicit padding");
_Static_assert(sizeof(struct sample_record) == 256, "no implicit padding");
_Static_assert(sizeof(struct stack_copy) == 248, "no implicit padding");
_Static_assert(sizeof(struct lost_key) == 20, "no implicit padding");
