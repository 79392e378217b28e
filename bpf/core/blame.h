/*
 * Charges GIL waiting to whoever held the GIL. Waiters add up their time in the GIL's record, and
 * the holder collects it in its own context: when it drops the GIL, is sampled, or is switched.
 * What nobody collects is reported as "holder unknown".
 */
#pragma once

#include "core/gil_wait.h"

/*
 * The time waited up to t is (sum of ends - sum of starts) + waiters * t. The sum sits above the
 * count in one word, so that one atomic add keeps both right without a lock. It wraps at 78 hours,
 * which does no harm to differences.
 */
#define WAITER_BITS 16

static __always_inline __u32 blame_waiters(const struct gil_record *gil)
{
	return gil->waiting & ((1 << WAITER_BITS) - 1);
}

static __always_inline __u64 blame_owed(const struct gil_record *gil, __u64 now)
{
	__u64 waiting = *(const volatile __u64 *)&gil->waiting;
	__u64 waited = (waiting >> WAITER_BITS) + (waiting & ((1 << WAITER_BITS) - 1)) * now;

	return sub_saturating(waited << WAITER_BITS, gil->charged_ns << WAITER_BITS) >> WAITER_BITS;
}

static __always_inline __u64 blame_collect(struct gil_record *gil, __u64 now)
{
	__u64 owed = blame_owed(gil, now);

	if (owed)
		__sync_fetch_and_add(&gil->charged_ns, owed);
	return owed;
}

static __always_inline void blame_join_waiters(struct thread *thread, struct gil_record *gil,
					       __u64 now)
{
	if (thread->wait.start_ns == now && !blame_waiters(gil))
		gil->hold_since_ns = now;
	__sync_fetch_and_add(&gil->waiting, 1 - (now << WAITER_BITS));
	thread->offcpu.among_waiters = true;
}

static __always_inline void blame_leave_waiters(struct thread *thread, struct gil_record *gil,
						__u64 now)
{
	__sync_fetch_and_add(&gil->waiting, (now << WAITER_BITS) - 1);
	thread->offcpu.among_waiters = false;
	gil->waiter_left_ns = now;
	if (gil->free) {
		thread->record.totals.free_gil_ns += blame_collect(gil, now);
		gil->free = false;
		gil->hold_since_ns = now;
	}
}

static __always_inline void blame_running(struct thread *thread, struct gil_record *gil, __u64 now)
{
	__u64 owed = blame_collect(gil, now);

	thread->record.totals.running_blame_ns += owed;
	if (owed)
		thread->blocker.caused_waiting = true;
}

static __always_inline bool blame_has_stack(const struct thread *thread,
					    const struct gil_record *gil)
{
	return thread->blocker.seen_ns >= gil->hold_since_ns && thread->blocker.seen_ns;
}

/* A hold is shown with its longest stop off CPU, or else with its latest sample. */
static __always_inline void blame_offer_stack(struct thread *thread, const struct gil_record *gil,
					      __u64 stack, __u32 tags, __u64 weight_ns, __u64 now)
{
	struct blocker *blocker = &thread->blocker;

	if (blame_has_stack(thread, gil) && blocker->weight_ns > weight_ns)
		return;
	blocker->stack = stack;
	blocker->tags = tags;
	blocker->weight_ns = weight_ns;
	blocker->seen_ns = now;
}

/*
 * The flag belongs to the interpreter, and stays set while a finalizer has let the GIL go. The
 * first thread to drop the GIL with it set is the collector, and the holders after it are not.
 */
static __always_inline __u32 blame_gc(const struct thread *thread, struct gil_record *gil)
{
	if (!(__u32)user_word(thread->gc_flag)) {
		gil->collector = 0;
		return 0;
	}
	return !gil->collector || gil->collector == thread->record.identity.key ? IN_GC : 0;
}

/* The present hold has made someone wait until then. */
static __always_inline __u64 blame_hold_end(const struct gil_record *gil, __u64 now)
{
	return blame_waiters(gil) ? now : min_u64(gil->waiter_left_ns, now);
}

/* Two CPUs can end holds at once, and only one of them gets any stretch of time. */
static __always_inline void blame_claim_span(struct gil_record *gil, struct ended_hold *hold)
{
	__u64 drawn_ns = gil->drawn_ns;

	if (!settings.timeline || !hold->since_ns || hold->until_ns <= drawn_ns ||
	    __sync_val_compare_and_swap(&gil->drawn_ns, drawn_ns, hold->until_ns) != drawn_ns)
		hold->since_ns = hold->until_ns;
	else
		hold->since_ns += sub_saturating(drawn_ns, hold->since_ns);
}

/* `stack` is where the thread is now, for a hold that was too short to be sampled. */
__noinline int blame_take(struct thread *thread, struct gil_record *gil,
			  const struct ended_hold *hold, __u64 stack)
{
	struct blocker *blocker;

	if (!thread || !gil || !hold)
		return 0;
	blocker = &thread->blocker;
	thread->record.totals.running_blame_ns += hold->blame_ns;
	if (hold->blame_ns || blocker->caused_waiting) {
		bool sampled = blocker->seen_ns >= hold->since_ns;

		/* By the time that an ended hold is taken, the flag may be the next holder's. */
		if (!hold->holder && thread->gc_flag && blame_gc(thread, gil))
			gil->collector = thread->record.identity.key;
		if (settings.timeline && hold->since_ns < hold->until_ns)
			send_span(thread, SPAN_GIL_BLOCKER, hold->since_ns, hold->until_ns,
				  sampled ? blocker->stack : stack, sampled ? blocker->tags : 0);
	}
	*blocker = (struct blocker){};
	return 0;
}

static __always_inline void blame_drop(struct thread *thread, struct gil_record *gil, __u64 stack,
				       __u64 now)
{
	struct ended_hold hold = {0, blame_collect(gil, now), gil->hold_since_ns,
				  blame_hold_end(gil, now)};

	gil->holder = gil->seen_holder = 0;
	gil->hold_since_ns = now;
	gil->free = true;
	blame_claim_span(gil, &hold);
	blame_take(thread, gil, &hold, stack);
}

/*
 * A drop wakes nobody if the next holder is awake already. Whoever first sees that the GIL has
 * moved on sets the blame aside, or else it would go to the waiter that it was owed for.
 */
__noinline int blame_notice_holder(struct gil_record *gil, __u64 holder, __u64 now)
{
	__u64 previous = gil ? gil->seen_holder : 0;
	struct ended_hold *hold;

	if (!gil || !previous || previous == holder ||
	    __sync_val_compare_and_swap(&gil->seen_holder, previous, 0) != previous)
		return 0;
	hold = gil->ended[0].since_ns <= gil->ended[1].since_ns ? &gil->ended[0] : &gil->ended[1];
	*hold = (struct ended_hold){0, blame_collect(gil, now), gil->hold_since_ns,
				    blame_hold_end(gil, now)};
	gil->holder = 0;
	gil->hold_since_ns = now;
	blame_claim_span(gil, hold);
	barrier();
	hold->holder = previous;
	return 0;
}

static __always_inline void blame_take_ended(struct thread *thread, struct gil_record *gil,
					     struct ended_hold *hold, __u64 stack)
{
	if (!hold->holder || hold->holder != thread->tstate)
		return;
	blame_take(thread, gil, hold, stack);
	*hold = (struct ended_hold){};
}

/* Takes in what the current thread read from the GIL. Returns whether that thread holds it. */
__noinline int blame_observe(struct thread *thread, struct gil_record *gil,
			     const struct gil_view *view, __u64 stack)
{
	bool mine, locked, stale;

	if (!thread || !gil || !view)
		return false;
	mine = view->head.last_holder == thread->tstate && thread->tstate;
	locked = view->head.locked == 1;
	/* Another CPU may have seen a hand-over since this thread's read. */
	stale = view->now < gil->hold_since_ns && !(mine && locked);
	if (!stale)
		blame_notice_holder(gil, view->head.last_holder, view->now);
	blame_take_ended(thread, gil, &gil->ended[0], stack);
	blame_take_ended(thread, gil, &gil->ended[1], stack);
	if (stale)
		return false;

	/* A holder that blocks on the GIL's own locks is handing it over. */
	if (mine && (!locked || view->block != BLOCK_NONE)) {
		if (!gil->free)
			blame_drop(thread, gil, stack, view->now);
		return false;
	}
	if (locked) {
		gil->free = false;
		gil->seen_holder = view->head.last_holder;
	}
	if (!mine)
		return false;
	gil->holder = thread->record.identity.key;
	blame_running(thread, gil, view->now);
	return true;
}

static __always_inline bool blame_is_long_hold(const struct gil_record *gil,
					       const struct gil_view *view)
{
	return blame_waiters(gil) &&
	       sub_saturating(view->now, gil->hold_since_ns) >
		       view->head.interval_us * NS_PER_US * LONG_HOLD_INTERVALS;
}
