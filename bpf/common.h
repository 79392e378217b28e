/* Settings, the ring buffer and the loss counters, which every part of the BPF side uses. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "abi/events.h"

#define PF_EXITING 0x4

/*
 * The target's code evicts the programs from the CPU's caches between two switches. So rare cases
 * are marked, which keeps the usual path in one piece.
 */
#ifndef unlikely /* newer libbpf has these */
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

#define READ_ONCE(variable) (*(const volatile typeof(variable) *)&(variable))

/* The unit tests compile this code for the host, and change the settings as they go. */
#ifdef __bpf__
const volatile struct settings settings = {};
#else
struct settings settings;
#endif
__u64 losses[LOSS_COUNT] = {};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} events SEC(".maps");

static __always_inline void count_loss(enum loss loss)
{
	__sync_fetch_and_add(&losses[loss], 1);
}

static __always_inline bool send_with(void *record, __u64 size, enum loss loss, __u64 flags)
{
	if (!bpf_ringbuf_output(&events, record, size, flags))
		return true;
	count_loss(loss);
	return false;
}

/* Waking the reader costs the target an interrupt, so most records wait for a batch. */
static __always_inline bool send(void *record, __u64 size, enum loss loss)
{
	__u64 queued = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA);
	__u64 batch = settings.wakeup_bytes; /* a power of two */
	bool completes_batch = (queued & (batch - 1)) + size + 16 >= batch;

	return send_with(record, size, loss,
			 completes_batch ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline bool send_now(void *record, __u64 size, enum loss loss)
{
	return send_with(record, size, loss, BPF_RB_FORCE_WAKEUP);
}

/* Reads the current task's memory; 0 if it is not there. */
static __always_inline __u64 user_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}
