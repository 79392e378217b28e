/*
 * Joins a thread's blocks on the GIL into waits. A waiter wakes every switch interval and blocks
 * again, which looks just like a thread that took the GIL, let it go and wants it back. The GIL's
 * count of hand-overs tells the two apart.
 */
#pragma once

#include "core/clock.h"
#include "core/gil_futex.h"

/* Going from a forced switch to waiting for the GIL again takes far less than this. */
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

/* An array, since this is all that a waiter needs of its process, and the cheapest to look up. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, HANDOVER_LOGS);
	__type(key, __u32);
	__type(value, struct handover_log);
} handover_logs SEC(".maps");

/* Workers have neighbouring pids, and so different logs. */
static __always_inline struct handover_log *handover_log_of(const struct thread *thread)
{
	__u32 index = (thread->gil_salt + thread->gil_index * (HANDOVER_LOGS / GILS_PER_PROCESS)) %
		      HANDOVER_LOGS;

	return bpf_map_lookup_elem(&handover_logs, &index);
}

/* Keeps two GILs that do share a log from taking each other's hand-overs for their own. */
static __always_inline __u32 salted_number(const struct thread *thread, __u64 switch_number)
{
	return switch_number + thread->gil_salt;
}

static __always_inline bool gil_read(const struct thread *thread, struct gil_head *head)
{
	return !bpf_probe_read_user(head, sizeof(*head), (const void *)thread->gil);
}

static __always_inline void handover_record(struct handover_log *log, __u32 number, __u64 holder,
					    __u64 now)
{
	struct handover *handover = &log->handovers[number % HANDOVERS];

	if (handover->number == number && handover->holder == (__u32)holder)
		return;
	handover->holder = holder;
	handover->time_ns = now;
	barrier();
	handover->number = number;
}

/*
 * Goes back through the hand-overs since the thread last blocked. One that was seen before the
 * thread woke ends the search. One that nobody saw is taken to be the thread's own.
 */
__noinline int handover_went_to(struct thread *thread, struct handover_log *log, __u32 latest,
				__u64 now)
{
	if (!thread || !log)
		return false;
	for (__u32 back = 0; back < HANDOVERS; back++) {
		__u32 number = latest - back;
		const struct handover *handover = &log->handovers[number % HANDOVERS];

		if (number == salted_number(thread, thread->wait.switch_number))
			break;
		if (handover->number != number) {
			handover_record(log, number, thread->tstate, now);
			return true;
		}
		if (handover->holder == (__u32)thread->tstate)
			return true;
		if (handover->time_ns <= thread->clock.in_ns)
			break;
	}
	return false;
}

/*
 * A waiter that has gone to sleep elsewhere had the GIL. It says so without a read, by taking the
 * first hand-over that nobody saw, or else a thread that is still waiting would take it for its
 * own.
 */
__noinline int handover_claim(struct thread *thread, __u64 now)
{
	struct handover_log *log = thread ? handover_log_of(thread) : NULL;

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

/* After a drop a thread may go on to other work, and then its wait ended without a take. */
static __always_inline bool wait_was_left(const struct thread *thread, enum gil_block block,
					  __u64 now)
{
	if (thread->wait.by_holder && block != BLOCK_FORCED_SWITCH)
		return true;
	return thread->wait.by_dropper && now - thread->clock.in_ns > BRIEF_SLICE_NS;
}

static __always_inline bool wait_saw_take(struct thread *thread, struct handover_log *log,
					  const struct gil_head *head, __u64 now)
{
	const struct gil_wait *wait = &thread->wait;
	bool last_holder = head->last_holder == thread->tstate;

	if (wait->by_holder)
		return false;
	if (!wait->switch_number)
		return last_holder;
	if (wait->switch_number == head->switch_number)
		return last_holder && head->locked == 1;
	return last_holder ||
	       handover_went_to(thread, log, salted_number(thread, head->switch_number), now);
}

static __always_inline void wait_record_block(struct thread *thread, const struct gil_head *head,
					      enum gil_block block, __u64 futex, __u64 now)
{
	struct gil_wait *wait = &thread->wait;
	bool last_holder = head->last_holder == thread->tstate;

	if (!wait->start_ns)
		wait->start_ns = now;
	wait->futex = futex;
	wait->block = block;
	wait->switch_number = head->switch_number;
	wait->by_dropper = last_holder || block == BLOCK_FORCED_SWITCH;
	wait->by_holder = last_holder && head->locked == 1;
}

static __always_inline void wait_count(struct thread *thread, __u64 length)
{
	struct thread_totals *totals = &thread->record.totals;

	if (totals->gil_waits == thread->reported_waits || length > totals->gil_wait_max_ns)
		totals->gil_wait_max_ns = length;
	totals->gil_waits++;
	histogram_record(&thread->record, HISTOGRAM_GIL_WAIT, length);
	histogram_count_fine(&thread->record, length);
}

static __always_inline void wait_describe(const struct thread *thread, __u64 start_ns, __u64 end_ns,
					  struct stall *stall)
{
	stall->kind = EVENT_STALL;
	stall->thread = thread->record.identity.key;
	stall->gil = thread->gil;
	stall->start_ns = start_ns;
	stall->end_ns = end_ns;
}

__noinline int wait_close(struct thread *thread, __u64 end_ns)
{
	__u64 start_ns, length;

	if (!thread)
		return 0;
	start_ns = thread->wait.start_ns;
	thread->wait.start_ns = 0;
	if (!start_ns) /* a switch closed it in the middle of a uprobe */
		return 0;
	length = sub_saturating(end_ns, start_ns);
	wait_count(thread, length);
	if (settings.timeline)
		send_span(thread, SPAN_GIL_WAIT, start_ns, start_ns + length, thread->stall.stack,
			  0);
	if (settings.stall_ns && length >= settings.stall_ns) {
		wait_describe(thread, start_ns, end_ns, &thread->stall);
		send_now(&thread->stall, sizeof(thread->stall), LOSS_EVENTS);
	}
	if (settings.timeline || settings.stall_ns)
		thread->stall = (struct stall){};
	return 0;
}

/* What a thread finds as it leaves the CPU. */
struct gil_view {
	struct gil_head head;
	__u64 futex;
	__u64 now;
	__u32 block;
	bool runnable;
	bool takes_probed;
	bool continues_wait; /* the result */
};

/* The state machine's step at a switch-out. A wait is open afterwards if the thread is in one. */
__noinline int wait_step(struct thread *thread, struct gil_view *view)
{
	struct handover_log *log = thread ? handover_log_of(thread) : NULL;

	if (!log || !view)
		return 0;
	handover_record(log, salted_number(thread, view->head.switch_number),
			view->head.last_holder, view->now);
	if (thread->wait.start_ns) {
		bool elsewhere = view->block == BLOCK_NONE && !view->runnable;

		if (wait_was_left(thread, view->block, view->now) ||
		    (!view->takes_probed && wait_saw_take(thread, log, &view->head, view->now)) ||
		    elsewhere)
			wait_close(thread, thread->clock.in_ns);
	}
	view->continues_wait = thread->wait.start_ns != 0;
	if (view->block != BLOCK_NONE)
		wait_record_block(thread, &view->head, view->block, view->futex, view->now);
	return 0;
}
