/*
 * The freezer of cgroup v1, which `docker pause` uses on older hosts, freezes a thread that sleeps
 * on a futex or a timer where it is, with no context switch. Only a thread that was running is seen
 * to freeze. It marks the time for its process, so that GIL waits and holds can leave it out.
 */
#pragma once

#include "core/gil_wait.h"

/* For the current thread, as it stops. */
__noinline int freezer_mark(const struct thread *thread, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct python_process *python = thread ? python_of(task, thread) : nullptr;

	if (python && task->__state & TASK_FROZEN) {
		python->frozen_ns = now;
		python->thawed_ns = 0;
	}
	return 0;
}

/* Whether the process was frozen for most of the thread's time off CPU, which ends at `now`. */
static __always_inline bool freezer_covers(const struct thread *thread,
					   const struct python_process *python, __u64 now)
{
	__u64 off_ns = sub_saturating(now, thread->clock.out_ns);
	__u64 before_ns = sub_saturating(python->frozen_ns, thread->clock.out_ns);
	__u64 after_ns = python->thawed_ns ? sub_saturating(now, python->thawed_ns) : 0;

	return python->frozen_ns && before_ns + after_ns < off_ns / 2;
}

/* Rules out nearly every switch-in without a look-up: a waiter normally wakes each interval. */
static __always_inline bool freezer_may_matter(const struct thread *thread, __u64 now)
{
	return thread->clock.stopped ||
	       (sub_saturating(now, thread->clock.out_ns) >= LONG_STOP_NS &&
		(thread->clock.off_state == STATE_GIL_WAIT ||
		 (settings.stops && thread->offcpu.tags & IN_HOLD)));
}

/* Makes a stop of the time off CPU up to `now`, if that was frozen. `resumed`: not a snapshot. */
__noinline int freezer_apply(struct thread *thread, struct python_process *python, __u64 now,
			     bool resumed)
{
	if (!thread || !python)
		return 0;
	if (resumed && thread->clock.stopped && !python->thawed_ns)
		python->thawed_ns = now;
	if (!freezer_covers(thread, python, now))
		return 0;
	thread->clock.off_state = STATE_SLEEP;
	thread->clock.stopped = thread->clock.frozen = true;
	thread->offcpu.tags &= ~(IN_BLOCKED_HOLD | IN_PREEMPTED_HOLD);
	return 0;
}
