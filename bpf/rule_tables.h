/* The tick program's side of the tables that bpf/rules.h describes. */
#pragma once

#include "bpf/helpers.h"

/* The loader writes this through its mapping of it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct rule_arena);
} arena SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_CHUNKS);
	__type(key, struct chunk_key);
	__type(value, struct chunk_rows);
} chunks SEC(".maps");

static __always_inline __u32 rule_id_in_table(__u32 table, __u64 address)
{
	struct chunk_key key = { table, address >> CHUNK_BITS };
	const struct chunk_rows *chunk = bpf_map_lookup_elem(&chunks, &key);
	const struct rule_arena *tables = bpf_map_lookup_elem(&arena, &(__u32){ 0 });

	return chunk && tables ? chunk_rule_id(tables->rows, *chunk, address) : 0;
}

static __always_inline const struct code_range *range_at(const struct process_settings *process,
							 __u64 index)
{
	/* The compiler knows that the index is in bounds, and the verifier does not. */
	barrier_var(index);
	return &process->ranges[index % MAX_RANGES];
}

/* Unused ranges sort last. */
__noinline __u32 rule_id_in_process(const struct process_settings *process, __u64 address)
{
	__u64 index = 0;

	if (!process)
		return 0;

	for (__u64 step = MAX_RANGES / 2; step; step /= 2)
		index += step & mask_if_at_most(range_at(process, index + step)->start, address);

	const struct code_range *range = range_at(process, index);

	if (address - range->start >= range->size)
		return 0;
	return range->table ? rule_id_in_table(range->table, address - range->bias) : range->rule;
}
