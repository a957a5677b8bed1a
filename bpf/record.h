/* What the tick program and the loader tell each other. */
#pragma once

#include "bpf/descriptor.h"

#define COMM_SIZE 16
/* The kernel's default perf_event_max_stack, which bounds what a stackmap can hold. */
#define MAX_STACKMAP_FRAMES 127
#define MAX_WALKED_FRAMES 1024
/* Enough to reach past the registers that frameless stubs save. */
#define STACK_TOP_WORDS 6
#define STACKMAP_BUCKETS 2048
#define MAX_PROCESSES 32768
#define MAX_CGROUP_DEPTH 32

enum scope {
	SCOPE_LISTED,
	SCOPE_DESCENDANTS, /* of the loader */
	SCOPE_ALL,	   /* in the loader's PID namespace and those below it */
};

/* Stands among walked frames for native frames that were skipped. No code has this address. */
#define WALK_GAP 0x8000000000000badULL

/* The loader's instructions for one process. An id of zero turns its part off. */
struct process_settings {
	struct vm_descriptor vm;
	__u32 vm_id;
	__u32 code_map_id;
	/* The loader's own descriptor of the process's perf map. */
	__u32 code_map_fd;
	__u32 padding;
};

enum walk_end {
	WALK_NOT_TAKEN,
	WALK_AT_ROOT, /* reached the outermost entry frame */
	WALK_CHAIN_ENDED,
	WALK_TOO_DEEP,
};

/* A stack in the stackmap or, when id is negative, `inline_frames` addresses in the record. */
struct stack_ref {
	__s32 id;
	__u32 inline_frames;
};

/* Followed by the inline kernel frames, inline user frames and walked frames; each leaf first. */
struct sample_record {
	__u64 time; /* CLOCK_MONOTONIC */
	__u32 pid;  /* as the loader's PID namespace numbers it */
	__u32 walked_frames;
	char process_name[COMM_SIZE];
	char thread_name[COMM_SIZE];

	__u64 cgroup;	 /* its id */
	__u64 program;	 /* tells the programs of one process apart: see program_fingerprint() */
	__u64 kernel_pc; /* zero for a tick in user mode */
	__u64 user_pc;	 /* zero for a task that has no user context */
	__u64 user_sp;
	__u64 user_fp;
	__u64 stack_top[STACK_TOP_WORDS];

	/* The ids say which settings were in force, as the loader may have changed them since. */
	__u32 vm_id;
	__u32 code_map_id;
	__u64 code_map_size;
	__u64 tag;
	__u64 exit_fp;

	struct stack_ref kernel_stack;
	struct stack_ref user_stack;
	__u8 stackmap; /* which of the two holds the ids */
	__u8 walk_end; /* enum walk_end; not taken on a thread outside the VM */
	__u8 padding[6];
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

_Static_assert(sizeof(struct process_settings) == 48, "no implicit padding");
_Static_assert(sizeof(struct sample_record) == 200, "no implicit padding");
_Static_assert(sizeof(struct lost_key) == 20, "no implicit padding");
