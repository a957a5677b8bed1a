/* The tick program's side of the tables that bpf/rules.h describes. */
#pragma once

#include "bpf/record.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* The loader writes these two through its mapping of them. */
struct unwind_rule rules[MAX_RULES];
struct rule_row rows[MAX_ROWS];

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_CHUNKS);
	__type(key, struct chunk_key);
	__type(value, struct chunk_rows);
} chunks SEC(".maps");

/* Not static, so that it is verified once and not for each way into it. */
__noinline int rule_id_in_file(__u32 file, __u64 address)
{
	struct chunk_key key = { file, address >> CHUNK_BITS };
	const struct chunk_rows *chunk = bpf_map_lookup_elem(&chunks, &key);

	return chunk ? chunk_rule_id(rows, *chunk, address) : 0;
}

static __always_inline const struct code_range *range_at(const struct process_settings *process,
							 __u64 index)
{
	barrier_var(index); /* the compiler knows that it is in bounds, and the verifier does not */
	return &process->ranges[index % MAX_RANGES];
}

/* Unused ranges sort last. */
static __always_inline __u32 rule_id_in_process(const struct process_settings *process,
						__u64 address)
{
	__u64 index = 0;

	for (__u64 step = MAX_RANGES / 2; step; step /= 2)
		index += step & mask_if_at_most(range_at(process, index + step)->start, address);

	const struct code_range *range = range_at(process, index);

	if (address - range->start >= range->size)
		return 0;
	return range->file ? (__u32)rule_id_in_file(range->file, address - range->bias)
			   : range->rule;
}
