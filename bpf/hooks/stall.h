/* Tracks the holder behind a GIL wait, and walks stacks only once the wait is nearly a stall. */
#pragma once

#include "hooks/profile.h"

/* A wake-up's time is derived from run_delay, whose clock may be off by this part of a wait. */
#define TIMEOUT_TOLERANCE_DIVISOR 16

/*
 * Detects a holder that drops the GIL and takes it straight back. That leaves `switch_number`
 * unchanged, but the drop wakes the waiter before its time-out.
 */
static __always_inline void stall_end_cycle(struct task_struct *task, struct thread *thread)
{
	__u64 queued_ns = task->sched_info.run_delay - thread->clock.run_delay;
	struct hold_watch *watch = &thread->watch;

	if (!watch->timeout_ns)
		return;
	if (sub_saturating(thread->clock.in_ns, queued_ns) < watch->timeout_ns)
		watch->since_ns = 0;
	watch->resumed_ns = thread->clock.in_ns;
	watch->timeout_ns = 0;
}

/* For the current thread, as it leaves the CPU though it could run on. */
__noinline int stall_begin_preemption(struct thread *thread, __u64 now)
{
	struct python_process *python;
	struct gil_head head;

	if (!thread || !thread->tstate || thread->gil_index || !gil_read(thread, &head) ||
	    !gil_is_held_by(&head, thread->tstate))
		return 0;
	python = python_of(bpf_get_current_task_btf(), thread);
	if (!python)
		return 0;
	python->preempted_since_ns = now;
	thread->watch.preempted = true;
	return 0;
}

static __always_inline void stall_end_preemption(struct task_struct *task, struct thread *thread,
						 __u64 now)
{
	struct python_process *python = python_of(task, thread);
	__u64 since_ns;

	thread->watch.preempted = false;
	if (!python)
		return;
	since_ns = python->preempted_since_ns;
	python->preempted_since_ns = 0;
	order_accesses();
	if (since_ns)
		python->preempted_ns += sub_saturating(now, since_ns);
}

/* A read that races with the holder's return misses that one preemption, and counts none twice. */
static __always_inline __u64 stall_preempted_ns(const struct python_process *python, __u64 now)
{
	__u64 ended_ns = READ_ONCE(python->preempted_ns), since_ns;

	order_accesses();
	since_ns = READ_ONCE(python->preempted_since_ns);
	return ended_ns + (since_ns ? sub_saturating(now, since_ns) : 0);
}

/*
 * Returns IN_PREEMPTED_HOLD if the holder lacked a CPU for most of the hold, and the rest would be
 * no stall. Global, so that its branches are verified once.
 */
__noinline __u32 stall_preemption_tag(struct thread *thread, struct python_process *python,
				      __u64 now)
{
	__u64 total_ns, preempted_ns, own_ns;

	if (!thread || !python || thread->gil_index)
		return 0;
	total_ns = stall_preempted_ns(python, now);
	if (thread->watch.since_ns == now)
		thread->watch.preempted_before_ns = total_ns;
	preempted_ns = sub_saturating(total_ns, thread->watch.preempted_before_ns);
	own_ns = sub_saturating(now - thread->watch.since_ns, preempted_ns);
	return preempted_ns > own_ns && own_ns < settings.stall_ns ? IN_PREEMPTED_HOLD : 0;
}

/* Returns how long the waiter has seen the GIL held without a break. */
static __always_inline __u64 stall_time_hold(struct hold_watch *watch, const struct gil_view *view)
{
	__u64 interval_ns = gil_interval_ns(&view->head);

	if (!view->continues_wait || watch->number != view->head.switch_number) {
		watch->number = view->head.switch_number;
		watch->number_since_ns = watch->resumed_ns = view->now;
		watch->since_ns = 0;
	}
	if (!watch->since_ns) {
		watch->since_ns = view->now;
		watch->walked_at_ns = 0;
	}
	if (view->block == BLOCK_TAKE && !view->runnable)
		watch->timeout_ns =
			watch->resumed_ns + interval_ns - interval_ns / TIMEOUT_TOLERANCE_DIVISOR;
	return view->now - watch->since_ns;
}

/* Called each time the current thread blocks on the GIL, with its wait open. */
static __always_inline void stall_watch(void *ctx, struct thread *thread,
					struct python_process *python, const struct gil_view *view)
{
	const struct python_runtime *runtime = &python->runtime;
	struct hold_watch *watch = &thread->watch;
	struct stall *stall = &thread->stall;
	struct stack_request request = {
		.image = thread->record.identity.image,
		.now = view->now,
		.tstate = view->head.last_holder,
		.context = CONTEXT_IRQS_OFF,
		.python_only = true,
	};
	__u64 interval_ns = gil_interval_ns(&view->head);
	__u64 waited_ns = view->now - thread->wait.start_ns;
	__u64 hold_ns = stall_time_hold(watch, view);
	__u32 preempted = stall_preemption_tag(thread, python, view->now);
	bool same_holder = stall->holder_thread_pointer && stall->hold_number == watch->number;

	if (waited_ns + interval_ns < settings.stall_ns && hold_ns < settings.stall_ns / 4)
		return;
	if (same_holder && watch->since_ns - watch->number_since_ns > waited_ns / 2)
		stall->holder_tags |= IN_RETAKES;

	if (!stall->stack || stall->stack == STACK_UNWALKED)
		stall->stack = profile_stack(ctx, thread, python, CONTEXT_IRQS_OFF, view->now);
	if (!gil_holder(&view->head) || gil_is_held_by(&view->head, thread->tstate) ||
	    (stall->holder_thread_pointer && hold_ns <= stall->hold_ns))
		return;
	stall->hold_ns = hold_ns;
	stall->holder_tags = (stall->holder_tags & ~IN_PREEMPTED_HOLD) | preempted;
	/* Walk the holder again each time the hold doubles, so the stack is from its later half. */
	if (same_holder && hold_ns < 2 * watch->walked_at_ns)
		return;
	watch->walked_at_ns = hold_ns;
	stall->hold_number = watch->number;
	stall->holder_thread_pointer =
		user_word(request.tstate + runtime->layout.tstate_thread_id) -
		runtime->thread_id_offset;
	/*
	 * The "collecting" flag stays set while a finalizer has released the GIL. Only the
	 * collector ignores a request to drop the GIL, so the flag counts once a hold outlasts two
	 * intervals.
	 */
	stall->holder_tags &= IN_PREEMPTED_HOLD | (same_holder ? IN_RETAKES : 0);
	if (hold_ns >= 2 * interval_ns)
		stall->holder_tags |= gc_tag(runtime, request.tstate);
	stall->holder_stack = stack_capture(ctx, &request, runtime, &thread->memo);
}
