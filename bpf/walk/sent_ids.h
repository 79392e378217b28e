/* The stack and code ids whose records user space has. Forgetting one only costs a resend. */
#pragma once

#include "common.h"
#include "walk/hash.h"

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

/* User space raises this to have every id defined again, before it frees those that are not. */
volatile __u64 stack_generation = 0;

static __always_inline __u64 sent_key(__u64 id)
{
	return id ^ stack_generation * HASH_MIXER;
}

static __always_inline struct sent_set *sent_set_of(__u64 id)
{
	__u32 index = (id >> 32) % SENT_SETS;

	return bpf_map_lookup_elem(&sent_ids, &index);
}

static __always_inline bool was_sent(__u64 id)
{
	struct sent_set *set = sent_set_of(id);
	__u64 key = sent_key(id);

	return set && (set->ids[0] == key || set->ids[1] == key || set->ids[2] == key ||
		       set->ids[3] == key);
}

static __always_inline bool send_definition(__u64 id, void *record, __u64 size, bool urgent)
{
	struct sent_set *set = sent_set_of(id);
	__u64 key = sent_key(id);

	if (!set ||
	    !(urgent ? send_now(record, size, LOSS_STACKS) : send(record, size, LOSS_STACKS)))
		return false;
	for (int way = SENT_WAYS - 1; way > 0; way--)
		set->ids[way] = set->ids[way - 1];
	set->ids[0] = key;
	return true;
}
