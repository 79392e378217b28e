/* The stack and code ids whose records user space has. Forgetting one only costs a resend. */
#pragma once

#include "common.h"

#define SENT_SETS (1 << 15)
#define SENT_WAYS 4

/* A plain array takes no locks and no allocations, and is quick to create. */
struct sent_set {
	__u64 ids[SENT_WAYS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SENT_SETS);
	__type(key, __u32);
	__type(value, struct sent_set);
} sent_ids SEC(".maps");

static __always_inline struct sent_set *sent_set_of(__u64 id)
{
	__u32 index = (id >> 32) % SENT_SETS;

	return bpf_map_lookup_elem(&sent_ids, &index);
}

static __always_inline bool was_sent(__u64 id)
{
	struct sent_set *set = sent_set_of(id);

	return set &&
	       (set->ids[0] == id || set->ids[1] == id || set->ids[2] == id || set->ids[3] == id);
}

static __always_inline bool send_definition(__u64 id, void *record, __u64 size)
{
	struct sent_set *set = sent_set_of(id);

	if (!set || !send(record, size, LOSS_STACKS))
		return false;
	for (int way = SENT_WAYS - 1; way > 0; way--)
		set->ids[way] = set->ids[way - 1];
	set->ids[0] = id;
	return true;
}
