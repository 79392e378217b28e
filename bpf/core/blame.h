/*
 * Charges GIL waiting to whoever held the GIL. Waiters add up their time in the GIL's record, and
 * the holder collects it in its own context: when it drops the GIL, is sampled, or is switched.
 * What nobody collects is reported as "holder unknown". docs/architecture.md lists who writes each
 * field.
 */
#pragma once

#include "core/gil_wait.h"

/*
 * The time waited up to t is (sum of ends - sum of starts) + waiters * t. The sum sits above the
 * count in one word, so that one atomic add keeps both right without a lock. That leaves 48 bits,
 * or 78 hours, so a second such word counts in units of 17 ms and supplies the high bits.
 */
#define WAITER_BITS 16
#define WAITER_MASK ((1 << WAITER_BITS) - 1)
#define COARSE_BITS 24

static __always_inline __u32 blame_waiters(const struct gil_record *gil)
{
	return gil->waiting & WAITER_MASK;
}

static __always_inline __u64 waiting_up_to(__u64 word, __u64 time)
{
	return (word >> WAITER_BITS) + (word & WAITER_MASK) * time;
}

/* All the time that threads have waited for this GIL. */
static __always_inline __u64 blame_waited(const struct gil_record *gil, __u64 now)
{
	__u64 low_bits = waiting_up_to(READ_ONCE(gil->waiting), now);
	__u64 estimate = waiting_up_to(READ_ONCE(gil->waiting_coarse), now >> COARSE_BITS)
			 << COARSE_BITS;

	return estimate + ((__s64)((low_bits - estimate) << WAITER_BITS) >> WAITER_BITS);
}

static __always_inline __u64 blame_owed(const struct gil_record *gil, __u64 now)
{
	return sub_saturating(blame_waited(gil, now), gil->charged_ns);
}

/* If another CPU changes charged_ns first, this takes nothing and the next collection the rest. */
static __always_inline __u64 blame_collect(struct gil_record *gil, __u64 now)
{
	__u64 charged = READ_ONCE(gil->charged_ns);
	__u64 owed = sub_saturating(blame_waited(gil, now), charged);

	if (owed &&
	    __sync_val_compare_and_swap(&gil->charged_ns, charged, charged + owed) != charged)
		return 0;
	return owed;
}

/* Waiters that are frozen in place stay in the count, though their time is no waiting. */
static __always_inline __u64 blame_unless_frozen(const struct thread *thread, __u64 owed_ns)
{
	return thread->clock.frozen ? 0 : owed_ns;
}

/* `change` is 1 for a thread that starts to wait, and -1 for one that stops. */
static __always_inline void blame_count_waiter(struct gil_record *gil, __u64 change, __u64 now)
{
	__sync_fetch_and_add(&gil->waiting, change * (1 - (now << WAITER_BITS)));
	__sync_fetch_and_add(&gil->waiting_coarse,
			     change * (1 - (now >> COARSE_BITS << WAITER_BITS)));
}

static __always_inline void blame_begin_hold(struct gil_record *gil, __u64 now)
{
	gil->hold_since_ns = now;
	gil->drop_requested = false;
}

static __always_inline void blame_join_waiters(struct thread *thread, struct gil_record *gil,
					       __u64 now)
{
	if (thread->wait.start_ns > gil->hold_since_ns && !blame_waiters(gil))
		blame_begin_hold(gil, thread->wait.start_ns);
	blame_count_waiter(gil, 1, now);
	thread->waiter.waited_before_ns = thread->record.totals.state_ns[STATE_GIL_WAIT];
	thread->waiter.counted = true;
}

/* Returns false if the thread was not counted. A cgroup's task iterator may race with a switch. */
static __always_inline bool blame_remove_waiter(struct thread *thread, struct gil_record *gil,
						__u64 now)
{
	if (settings.scope != SCOPE_CGROUP)
		thread->waiter.counted = false;
	else if (!__sync_lock_test_and_set(&thread->waiter.counted, false))
		return false;
	blame_count_waiter(gil, -1, now);
	return true;
}

/* For a waiter that gets a CPU. blame_settle_waiter() follows at its next switch-out. */
static __always_inline void blame_leave_waiters(struct thread *thread, struct gil_record *gil,
						__u64 now)
{
	if (!blame_remove_waiter(thread, gil, now))
		return;
	thread->waiter.counted_ns = thread->clock.frozen ? 0 : now - thread->clock.out_ns;
	gil->waiter_left_ns = now;
	if (gil->free) {
		thread->waiter.free_ns = blame_unless_frozen(thread, blame_collect(gil, now));
		gil->free = false;
		blame_begin_hold(gil, now);
	}
}

/*
 * Corrects what a waiter's last sleep added to the GIL's record, now that its outcome is known.
 * The kernel counts the latency of a wake-up as CPU time, so that part was no waiting. And the time
 * since a drop was only free time if the waiter then got the GIL: if another thread took it first,
 * that time goes back for the holder to collect.
 */
static __always_inline void blame_settle_waiter(struct thread *thread, struct gil_record *gil,
						const struct gil_view *view)
{
	struct waiter_account *waiter;
	__u64 waited_ns, excess_ns, free_ns, correction_ns;
	bool outrun;

	if (!thread->waiter.counted_ns)
		return;
	waiter = &thread->waiter;
	waited_ns = thread->record.totals.state_ns[STATE_GIL_WAIT] - waiter->waited_before_ns;
	excess_ns = sub_saturating(waiter->counted_ns, waited_ns);
	free_ns = sub_saturating(waiter->free_ns, excess_ns);
	correction_ns = sub_saturating(excess_ns, waiter->free_ns);
	outrun = view->continues_wait && gil_holder(&view->head);

	if (outrun)
		correction_ns -= free_ns;
	else
		thread->record.totals.free_gil_ns += free_ns;
	if (correction_ns)
		__sync_fetch_and_add(&gil->charged_ns, correction_ns);

	if (outrun && view->same_hold && waiter->free_ns) {
		gil->retaken_number = view->head.switch_number;
	} else if (outrun && view->now - gil->hold_since_ns >= gil_interval_ns(&view->head)) {
		gil->drop_requested = true;
		gil->retaken_number = 0;
	}
	waiter->counted_ns = waiter->free_ns = 0;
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

/* A timeline shows a hold with its longest stop off CPU, or else with its latest sample. */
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

#define COLLECTOR_UNKNOWN 1 /* no thread's key */

/*
 * Returns IN_GC if the holder is collecting garbage. The interpreter's "collecting" flag stays set
 * while a finalizer has released the GIL, so only the first thread to drop the GIL with the flag
 * set is the collector, and the holders after it are not.
 */
static __always_inline __u32 blame_gc(const struct thread *thread, struct gil_record *gil)
{
	if (!(__u32)user_word(thread->gc_flag)) {
		if (unlikely(gil->collector))
			gil->collector = 0;
		return 0;
	}
	/* Python code gives up the GIL when a waiter asks, and a collection does not. */
	if (gil->collector == COLLECTOR_UNKNOWN)
		return gil->drop_requested ? IN_GC : 0;
	return !gil->collector || gil->collector == thread->record.identity.key ? IN_GC : 0;
}

#define ALWAYS_CHECKED_HOLD_NS (200 * NS_PER_US)
#define SPOT_CHECK_BITS 4

/*
 * At a drop of the GIL, records the thread as the collector if a collection is in progress. Reading
 * the flag is the costliest part of a drop, and few programs drop the GIL in a collection. So while
 * stops are sampled, only one short hold in 16 is checked, until a check finds the flag set. The
 * collector may have been skipped that once, and is then unknown.
 */
static __always_inline void blame_find_collector(const struct thread *thread,
						 struct gil_record *gil, __u64 held_ns)
{
	bool spot_checks = thread->draw.threshold_ns && !gil->drops_in_collections;

	if (spot_checks && held_ns < ALWAYS_CHECKED_HOLD_NS &&
	    held_ns * HASH_MIXER >> (64 - SPOT_CHECK_BITS))
		return;
	if (unlikely(thread->gc_flag && blame_gc(thread, gil))) {
		gil->collector = spot_checks ? COLLECTOR_UNKNOWN : thread->record.identity.key;
		gil->drops_in_collections = true;
	}
}

/* Collects the blame for the hold that ends now, and says from when to when it had waiters. */
static __always_inline struct ended_hold blame_end_hold(struct gil_record *gil, __u64 now)
{
	struct ended_hold hold = {
		.blame_ns = blame_collect(gil, now),
		.since_ns = gil->hold_since_ns,
		.until_ns = blame_waiters(gil) ? now : min_u64(gil->waiter_left_ns, now),
	};
	__u64 drawn_ns = gil->drawn_ns;

	gil->holder = 0;
	blame_begin_hold(gil, now);
	/* Two CPUs can end holds at once, and their spans on the timeline must not overlap. */
	if (!settings.timeline || !hold.since_ns || hold.until_ns <= drawn_ns ||
	    __sync_val_compare_and_swap(&gil->drawn_ns, drawn_ns, hold.until_ns) != drawn_ns)
		hold.since_ns = hold.until_ns;
	else
		hold.since_ns += sub_saturating(drawn_ns, hold.since_ns);
	return hold;
}

/* Draws a hold that made others wait. `stack` stands in if the hold was too short to sample. */
__noinline int blame_send_hold(const struct thread *thread, const struct ended_hold *hold,
			       __u64 stack)
{
	bool sampled;

	if (!thread || !hold || hold->since_ns >= hold->until_ns ||
	    !span_is_wanted(thread, hold->until_ns - hold->since_ns))
		return 0;
	sampled = thread->blocker.seen_ns >= hold->since_ns;
	send_span(thread, SPAN_GIL_BLOCKER, hold->since_ns, hold->until_ns,
		  sampled ? thread->blocker.stack : stack, sampled ? thread->blocker.tags : 0);
	return 0;
}

/* Charges an ended hold to its thread. Returns whether it made others wait. */
static __always_inline bool blame_take(struct thread *thread, const struct ended_hold *hold,
				       __u64 stack)
{
	bool caused_waiting = hold->blame_ns || thread->blocker.caused_waiting;

	thread->record.totals.running_blame_ns += hold->blame_ns;
	if (settings.timeline && caused_waiting)
		blame_send_hold(thread, hold, stack);
	thread->blocker = (struct blocker){};
	return caused_waiting;
}

static __always_inline void blame_drop(struct thread *thread, struct gil_record *gil, __u64 stack,
				       __u64 now)
{
	__u64 held_ns = now - gil->hold_since_ns;
	struct ended_hold hold = blame_end_hold(gil, now);

	gil->seen_holder = 0;
	gil->free = true;
	if (blame_take(thread, &hold, stack))
		blame_find_collector(thread, gil, held_ns);
}

/*
 * A drop wakes nobody if the next holder is awake already, and so goes unseen. The first thread to
 * see a new holder sets the old one's blame aside in `ended`, or the new holder would collect it.
 */
static __always_inline void blame_notice_holder(struct gil_record *gil, __u64 holder, __u64 now)
{
	__u64 previous = gil->seen_holder;
	struct ended_hold *hold;

	if (!previous || previous == holder ||
	    __sync_val_compare_and_swap(&gil->seen_holder, previous, 0) != previous)
		return;
	hold = gil->ended[0].since_ns <= gil->ended[1].since_ns ? &gil->ended[0] : &gil->ended[1];
	*hold = blame_end_hold(gil, now);
	order_accesses();
	hold->holder = previous;
}

static __always_inline void blame_take_ended(struct thread *thread, struct ended_hold *hold,
					     __u64 stack)
{
	if (!hold->holder || hold->holder != thread->tstate)
		return;
	order_accesses();
	blame_take(thread, hold, stack);
	*hold = (struct ended_hold){};
}

/* Updates the record with what the current thread read. Returns whether it holds the GIL. */
static __always_inline bool blame_observe(struct thread *thread, struct gil_record *gil,
					  const struct gil_view *view, __u64 stack)
{
	bool holds = gil_is_held_by(&view->head, thread->tstate);
	/* Another CPU may have seen a hand-over since this thread's read. */
	bool stale = view->now < gil->hold_since_ns && !holds;

	if (!stale)
		blame_notice_holder(gil, view->head.last_holder, view->now);
	blame_take_ended(thread, &gil->ended[0], stack);
	blame_take_ended(thread, &gil->ended[1], stack);
	if (stale)
		return false;

	/* The last holder has dropped the GIL, or blocks on the GIL's own locks in order to. */
	if (thread->tstate && view->head.last_holder == thread->tstate &&
	    (!holds || view->block != BLOCK_NONE)) {
		if (!gil->free)
			blame_drop(thread, gil, stack, view->now);
		return false;
	}
	if (gil_holder(&view->head)) {
		gil->free = false;
		gil->seen_holder = view->head.last_holder;
	}
	if (!holds)
		return false;
	gil->holder = thread->record.identity.key;
	blame_running(thread, gil, view->now);
	return true;
}

/*
 * The tags for a sample of the holder. A hold is only long once a waiter has asked for the GIL: a
 * waiter that gets no CPU cannot ask, and that is no fault of the holder's code.
 */
static __always_inline __u32 blame_hold_tags(const struct gil_record *gil,
					     const struct gil_view *view)
{
	__u64 held_ns = sub_saturating(view->now, gil->hold_since_ns);

	if (!blame_waiters(gil))
		return 0;
	if (gil->retaken_number == (__u32)view->head.switch_number)
		return IN_RETAKES;
	return gil->drop_requested && held_ns > LONG_HOLD_MIN_NS &&
			       held_ns > gil_interval_ns(&view->head) * LONG_HOLD_INTERVALS
		       ? IN_LONG_HOLD
		       : 0;
}
