/*
 * Keeps the names of the cgroups that ticks meet. The loader could not find them itself: a
 * container's cgroup may be gone before its samples are read.
 */
#pragma once

#include "bpf/kernel_types.h"

#include <bpf/bpf_core_read.h>

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, __u64);
	__type(value, struct cgroup_node);
} cgroup_nodes SEC(".maps");

/* Returns the id of the task's cgroup. */
__noinline __u64 note_cgroup(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 own_id = bpf_get_current_cgroup_id(), id = own_id;

	if (bpf_map_lookup_elem(&cgroup_nodes, &id))
		return own_id;

	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
	struct cgroup_node node = { 0 };

	for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
		bpf_probe_read_kernel_str(node.name, sizeof(node.name),
					  BPF_CORE_READ(cgroup, kn, name));
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
		node.parent = BPF_CORE_READ(cgroup, kn, id);
		bpf_map_update_elem(&cgroup_nodes, &id, &node, BPF_ANY);
		id = node.parent;
	}
	return own_id;
}
