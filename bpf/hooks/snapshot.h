/* Brings a thread's record up to a given instant, in the middle of whatever the thread is doing. */
#pragma once

#include "core/freezer.h"
#include "core/gil_gap.h"
#include "hooks/loop.h"
#include "hooks/profile.h"
#include "hooks/scope.h"
#include "hooks/takes.h"

/* A waiter that has run this long has the GIL, though only its next switch will say so. */
#define SETTLED_SLICE_NS (200 * NS_PER_US)

static __always_inline void snapshot_wait(struct thread *thread, const struct cycle *cycle)
{
	struct stall *open = &thread->record.open_wait;
	bool ended = cycle->end_ns - cycle->in_ns > SETTLED_SLICE_NS;

	if (!thread->wait.start_ns)
		return;
	/* A long stop is left out of the wait, whose start is then unknown until the stop ends. */
	if (thread->clock.stopped && !thread->clock.in_ns &&
	    cycle->end_ns - cycle->out_ns >= LONG_STOP_NS)
		return;
	*open = thread->stall;
	wait_describe(thread, thread->wait.start_ns, ended ? cycle->in_ns : 0, open);
	if (ended)
		wait_count(thread, sub_saturating(cycle->in_ns, thread->wait.start_ns));
}

static __always_inline void snapshot_blame(struct task_struct *task, struct thread *thread,
					   __u64 now)
{
	struct python_process *python = python_of(task, thread);
	struct thread_record *record = &thread->record;
	bool holds_off_cpu;
	struct gil_record *gil;
	__u64 owed;

	if (!thread->clock.out_seen && !thread->clock.in_ns)
		profile_recall_hold(task, thread);
	holds_off_cpu = !thread->clock.in_ns && thread->offcpu.tags & IN_HOLD;
	profile_describe_cycle(thread, &record->open_cycle);
	record->totals.free_gil_ns += thread->waiter.free_ns;
	if (!python)
		return;
	gil = gil_record_of(python, thread);
	if (!holds_off_cpu && gil->holder != record->identity.key)
		return;
	owed = blame_owed(gil, now);
	if (holds_off_cpu)
		record->open_cycle.blame_ns = blame_unless_frozen(thread, owed);
	else
		record->totals.running_blame_ns += owed;
	if (owed || thread->blocker.caused_waiting) {
		record->blocker_since_ns = gil->hold_since_ns;
		record->blocker_stack =
			holds_off_cpu ? thread->offcpu.stack : thread->blocker.stack;
	}
}

/* Changes `thread`, which must be a copy or no longer live. */
static __always_inline void snapshot_settle(struct task_struct *task, struct thread *thread,
					    __u64 now)
{
	struct thread_record *record = &thread->record;

	identity_refresh(task, &record->identity);
	record->registers = task_user_registers(task);
	record->on_cpu = thread->clock.in_ns != 0;
	record->gil = thread->gil;
	record->totals.counters[COUNTER_PAGE_FAULTS] =
		task_page_faults(task) - thread->faults_before;
	if (!thread->clock.in_ns && freezer_may_matter(thread, now))
		freezer_apply(thread, python_of(task, thread), now, false);
	clock_settle(task, thread, now, &record->open_cycle);
	gap_end(task, thread, &record->open_cycle);
	snapshot_wait(thread, &record->open_cycle);
	if (settings.stops)
		snapshot_blame(task, thread, now);
	if (settings.loop_step_ns)
		loop_snapshot(thread);
	if (settings.uprobes) {
		record->hold_since_ns = takes_hold_since(task, thread);
		if (record->hold_since_ns)
			record->totals.gil_hold_ns += sub_saturating(now, record->hold_since_ns);
	}
}

static __always_inline __u64 snapshot_size(struct thread_record *record)
{
	__u64 size = record->totals.gil_waits
			     ? sizeof(*record)
			     : __builtin_offsetof(struct thread_record, fine_waits);

	record->size = size;
	return size;
}
