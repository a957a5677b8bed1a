/* The least that a tick can do, and the least that one can do to get a stack. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "bpf/record.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u32 first_pid, last_pid;

struct {
	__uint(type, BPF_MAP_TYPE_STACK_TRACE);
	__uint(max_entries, STACKMAP_BUCKETS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, MAX_STACKMAP_FRAMES * sizeof(__u64));
} stackmap SEC(".maps");

SEC("perf_event")
int do_nothing(void *ctx)
{
	return 0;
}

SEC("perf_event")
int call_stackmap(void *ctx)
{
	__u32 pid = bpf_get_current_pid_tgid() >> 32;

	if (pid >= first_pid && pid <= last_pid)
		bpf_get_stackid(ctx, &stackmap, BPF_F_USER_STACK);
	return 0;
}
