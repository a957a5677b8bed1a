/* Decides, at each tick, whether the running task is one that the user asked for. */
#pragma once

#include "bpf/kernel_types.h"
#include "bpf/record.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define MAX_ANCESTORS 256

/* The loader adopts orphans, so "descends from the loader" needs no state that could go stale. */
const volatile bool scope_is_descendants;

/* Otherwise, the processes in scope. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, __u32);
	__type(value, __u8);
} targets SEC(".maps");

static struct task_struct *loader;
static int loader_tgid;
static unsigned int loader_pid_level;
static struct pid_namespace *loader_pid_namespace;

static struct upid upid_at_loader_level(struct pid *pid)
{
	struct upid *numbered = (void *)pid + bpf_core_field_offset(pid->numbers) +
				(__u64)loader_pid_level * bpf_core_type_size(struct upid);
	struct upid upid = { 0 };

	bpf_core_read(&upid.nr, sizeof(upid.nr), &numbered->nr);
	bpf_core_read(&upid.ns, sizeof(void *), &numbered->ns);
	return upid;
}

/* Run once by the loader, in its own context. */
SEC("raw_tp")
int identify_loader(void *ctx)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	loader = task;
	loader_tgid = BPF_CORE_READ(task, tgid);
	loader_pid_level = BPF_CORE_READ(pid, level);
	loader_pid_namespace = upid_at_loader_level(pid).ns;
	return 0;
}

static bool descends_from_loader(struct task_struct *task)
{
	for (int i = 0; i < MAX_ANCESTORS && task->tgid > 1; i++) {
		task = task->real_parent;
		if (task->tgid == loader_tgid)
			return true;
	}
	return false;
}

/* The process's id as the loader sees it, or zero if the task is out of scope. */
static __u32 pid_in_scope(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);

	if (!pid || BPF_CORE_READ(pid, level) < loader_pid_level)
		return 0;

	struct upid upid = upid_at_loader_level(pid);
	__u32 number = upid.nr;

	if (upid.ns != loader_pid_namespace)
		return 0;
	if (scope_is_descendants)
		return descends_from_loader(task) ? number : 0;
	return bpf_map_lookup_elem(&targets, &number) ? number : 0;
}
