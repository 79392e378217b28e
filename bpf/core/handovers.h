/*
 * A log of each GIL's latest hand-overs, written by whichever thread reads the GIL. From it a
 * waiter that blocks again learns whether it held the GIL in between.
 */
#pragma once

#include "core/thread.h"

/* A thread that only retries, or goes from a forced switch to waiting, runs for far less. */
#define BRIEF_SLICE_NS (100 * NS_PER_US)

#define HANDOVERS 4
#define HANDOVER_LOGS 4096

/* Some thread saw that hand-over `number` gave the GIL to `holder`. Both are cut to 32 bits. */
struct handover {
	__u32 number;
	__u32 holder;
	__u64 time_ns;
};

/* The last few hand-overs of a GIL. */
struct handover_log {
	struct handover handovers[HANDOVERS];
};

/* An array, because that is far cheaper to look up than the process's task storage. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, HANDOVER_LOGS);
	__type(key, __u32);
	__type(value, struct handover_log);
} handover_logs SEC(".maps");

/* Indexed by pid, so that a server's workers, whose pids are close, do not share a log. */
static __always_inline struct handover_log *handover_log_of(const struct thread *thread)
{
	__u32 index = (thread->gil_salt + thread->gil_index * (HANDOVER_LOGS / GILS_PER_PROCESS)) %
		      HANDOVER_LOGS;

	return bpf_map_lookup_elem(&handover_logs, &index);
}

/* The salt keeps apart the hand-overs of two GILs that share a log. */
static __always_inline __u32 salted_number(const struct thread *thread, __u64 switch_number)
{
	return switch_number + thread->gil_salt;
}

static __always_inline void handover_record(struct handover_log *log, __u32 number, __u64 holder,
					    __u64 now)
{
	struct handover *handover = &log->handovers[number % HANDOVERS];

	if (handover->number == number && handover->holder == (__u32)holder)
		return;
	handover->holder = holder;
	handover->time_ns = now;
	order_accesses();
	handover->number = number;
}

/*
 * Whether any hand-over since the thread last blocked, up to `latest`, went to it. The search stops
 * at one that was logged before the thread woke. One that nobody logged is taken as the thread's.
 */
static __always_inline bool handover_went_to(struct thread *thread, struct handover_log *log,
					     __u32 latest, __u64 now)
{
#pragma nounroll
	for (__u32 back = 0; back < HANDOVERS; back++) {
		__u32 number = latest - back;
		const struct handover *handover = &log->handovers[number % HANDOVERS];

		if (number == salted_number(thread, thread->wait.switch_number))
			return false;
		if (handover->number != number) {
			handover_record(log, number, thread->tstate, now);
			return true;
		}
		if (handover->holder == (__u32)thread->tstate)
			return true;
		if (handover->time_ns <= thread->clock.in_ns)
			return false;
	}
	/* The thread has run through more hand-overs than the log holds. */
	return now - thread->clock.in_ns > BRIEF_SLICE_NS;
}

/*
 * A waiter that now sleeps on something else must have held the GIL. Logs the first unlogged
 * hand-over as its own, without reading the GIL, so that no other waiter takes that one.
 */
__noinline int handover_claim(struct thread *thread, __u64 now)
{
	struct handover_log *log = thread ? handover_log_of(thread) : nullptr;

	if (!log || thread->wait.by_dropper || !thread->wait.switch_number)
		return 0;
	for (__u32 ahead = 1; ahead <= HANDOVERS; ahead++) {
		__u32 number = salted_number(thread, thread->wait.switch_number + ahead);
		const struct handover *handover = &log->handovers[number % HANDOVERS];

		if ((__s32)(handover->number - number) > 0 &&
		    handover->time_ns > thread->wait.start_ns)
			break;
		if (handover->number != number)
			handover_record(log, number, thread->tstate, now);
		if (handover->holder == (__u32)thread->tstate)
			break;
	}
	return 0;
}
