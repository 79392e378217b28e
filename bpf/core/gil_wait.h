/*
 * Joins a thread's blocks on the GIL into waits. A waiter wakes every switch interval and blocks
 * again, which looks just like a thread that took the GIL, let it go and wants it back. The GIL's
 * count of hand-overs tells the two apart. docs/architecture.md has the state machine as a table.
 */
#pragma once

#include "core/clock.h"
#include "core/gil_futex.h"
#include "core/handovers.h"

/* A stop this long is left out of the wait that it interrupts. A sampling profiler's are shorter.
 */
#define LONG_STOP_NS (10 * NS_PER_MS)

/* What a thread finds as it leaves the CPU, or is sampled. */
struct gil_view {
	struct gil_head head;
	__u64 futex;
	__u64 now;
	__u32 block;
	bool runnable;
	bool stopped;
	bool takes_probed;
	/* The results of wait_step(): */
	bool continues_wait;
	bool same_hold; /* no hand-over since the thread last blocked */
};

/* Whether the thread is being kept from running, rather than going to sleep of its own accord. */
static __always_inline bool is_interrupted(const struct gil_view *view)
{
	return view->runnable | view->stopped;
}

static __always_inline bool gil_read(const struct thread *thread, struct gil_head *head)
{
	return !bpf_probe_read_user(head, sizeof(*head), (const void *)thread->gil);
}

/* Whether a wait that began in a drop has ended without a take, as the thread had other work. */
static __always_inline bool wait_was_left(const struct thread *thread, enum gil_block block,
					  __u64 now)
{
	if (thread->wait.by_holder && block != BLOCK_FORCED_SWITCH)
		return true;
	return thread->wait.by_dropper && now - thread->clock.in_ns > BRIEF_SLICE_NS;
}

/* Whether the thread has held the GIL since it last blocked. */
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
		return gil_is_held_by(head, thread->tstate);
	return last_holder ||
	       handover_went_to(thread, log, salted_number(thread, head->switch_number), now);
}

static __always_inline void wait_record_block(struct thread *thread, const struct gil_head *head,
					      enum gil_block block, __u64 futex, __u64 now)
{
	struct gil_wait *wait = &thread->wait;

	if (!wait->start_ns)
		wait->start_ns = now;
	wait->futex = futex;
	wait->block = block;
	wait->switch_number = head->switch_number;
	wait->by_dropper = head->last_holder == thread->tstate || block == BLOCK_FORCED_SWITCH;
	wait->by_holder = gil_is_held_by(head, thread->tstate);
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

/* Tells user space of a wait that has ended, if it is long enough to be wanted. */
__noinline int wait_report(struct thread *thread, __u64 start_ns, __u64 length)
{
	if (!thread)
		return 0;
	if (span_is_wanted(thread, length))
		send_span(thread, SPAN_GIL_WAIT, start_ns, start_ns + length, thread->stall.stack,
			  0);
	if (settings.stall_ns && length >= settings.stall_ns) {
		wait_describe(thread, start_ns, start_ns + length, &thread->stall);
		send_now(&thread->stall, sizeof(thread->stall), LOSS_EVENTS);
	}
	thread->stall = (struct stall){};
	return 0;
}

static __always_inline void wait_close(struct thread *thread, __u64 end_ns)
{
	__u64 start_ns = thread->wait.start_ns, length = sub_saturating(end_ns, start_ns);

	thread->wait.start_ns = 0;
	if (unlikely(!start_ns)) /* a switch closed it in the middle of a uprobe */
		return;
	wait_count(thread, length);
	if (settings.timeline || settings.stall_ns)
		wait_report(thread, start_ns, length);
}

/* At a switch-in. If it ends a long stop, moves an open wait later by the length of that. */
__noinline int wait_skip_stop(struct thread *thread, __u64 now)
{
	struct hold_watch *watch;
	__u64 stop_ns;

	if (!thread || !thread->clock.stopped || !thread->wait.start_ns)
		return 0;
	stop_ns = now - thread->clock.out_ns;
	if (stop_ns < LONG_STOP_NS)
		return 0;
	watch = &thread->watch;
	thread->wait.start_ns += stop_ns;
	watch->number_since_ns += stop_ns;
	watch->resumed_ns += stop_ns;
	if (watch->since_ns)
		watch->since_ns += stop_ns;
	return 0;
}

/* Logs the hand-over that the thread has read. Returns whether its open wait, if any, is over. */
static __always_inline bool wait_is_over(struct thread *thread, const struct gil_view *view)
{
	struct handover_log *log = handover_log_of(thread);

	if (unlikely(!log))
		return false;
	handover_record(log, salted_number(thread, view->head.switch_number),
			view->head.last_holder, view->now);
	return thread->wait.start_ns &&
	       (wait_was_left(thread, view->block, view->now) ||
		(!view->takes_probed && wait_saw_take(thread, log, &view->head, view->now)) ||
		(view->block == BLOCK_NONE && !is_interrupted(view)));
}

/*
 * The state machine's step at a switch-out, where `was_read` tells whether view->head is filled in.
 * A wait is open afterwards if the thread is in one.
 */
static __always_inline void wait_step(struct thread *thread, struct gil_view *view, bool was_read)
{
	bool is_over = was_read ? wait_is_over(thread, view) : thread->wait.start_ns != 0;

	if (is_over) {
		if (!was_read)
			handover_claim(thread, view->now);
		wait_close(thread, thread->clock.in_ns);
	}
	if (!was_read)
		return;
	view->continues_wait = thread->wait.start_ns != 0;
	view->same_hold = thread->wait.switch_number == view->head.switch_number;
	thread->record.switch_interval_us = view->head.interval_us;
	if (view->block != BLOCK_NONE)
		wait_record_block(thread, &view->head, view->block, view->futex, view->now);
}
