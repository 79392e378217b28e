/* What happens at a context switch. `stacks` is a compile-time constant. */
#pragma once

#include "core/freezer.h"
#include "core/gil_gap.h"
#include "hooks/loop.h"
#include "hooks/scope.h"
#include "hooks/sleep.h"
#include "hooks/stall.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct idle_record);
} idle_records SEC(".maps");

static __always_inline void switch_idle(bool leaving)
{
	struct idle_record *idle = bpf_map_lookup_elem(&idle_records, &(__u32){});
	__u64 now = bpf_ktime_get_ns();

	if (!idle)
		return;
	if (idle->switched_ns)
		histogram_count(leaving ? &idle->on_cpu : &idle->off_cpu, now - idle->switched_ns);
	idle->switched_ns = now;
}

/*
 * Works out which GIL the current thread uses, and whether it blocks on it. view->futex is set if
 * that is possible. `python` is looked up here without `stops`. Returns whether to read the GIL.
 */
__noinline int switch_find_gil(struct thread *thread, struct python_process *python,
			       struct gil_view *view)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 code_pages = task->mm->exec_vm; /* before any branch: see may_be_traced() */

	if (!thread || !view)
		return false;
	if (!settings.stops)
		python = python_of(task, thread);
	notice_mappings(task, thread, code_pages, view->now);
	if (!python) {
		if (view->futex && !view->runnable)
			gap_begin(task, thread, view->futex);
		return false;
	}
	if (view->futex)
		view->block = gil_classify(thread, python, view->futex);
	if (view->block == BLOCK_NONE && !settings.stops &&
	    !(thread->wait.start_ns && is_interrupted(view)))
		return false;
	if (view->block != BLOCK_NONE && thread->between_gils)
		thread->tstate = current_tstate(task, &python->runtime);
	else
		gil_locate(thread, python);
	return true;
}

/*
 * Whether the cached thread state will do without a read. With `stops` that is only over the
 * budget, and not if the run must notice new code.
 */
static __always_inline bool gil_trusts_tstate(const struct thread *thread, bool stops)
{
	return thread->tstate_credit && !thread->between_gils &&
	       (!stops || (walk_budget.threshold_ns && settings.native_frames != NATIVE_ALWAYS));
}

/* Leaves a wait open if the thread is in one. Returns whether the GIL was read. */
static __always_inline bool switch_gil(struct task_struct *task, struct thread *thread,
				       struct python_process *python, struct gil_view *view,
				       bool stops)
{
	struct syscall call = task_syscall_in(task, thread_registers(task, thread));
	bool may_block = gil_may_own(thread, &call) && !view->stopped;
	bool may_retry = thread->wait.start_ns && is_interrupted(view);
	bool concerned = false;

	view->futex = may_block ? call.first : 0;
	if (stops)
		thread->offcpu.syscall = call.number;
	/* While the cached thread state is good, the usual GIL needs no look-up of the process. */
	if (gil_trusts_tstate(thread, stops) && (!stops || python) &&
	    (may_block ? gil_contains(thread, call.first) : stops || may_retry)) {
		thread->tstate_credit--;
		view->block = may_block ? gil_block_at(thread, call.first) : BLOCK_NONE;
		concerned = true;
	} else if (stops || may_block || may_retry) {
		concerned = switch_find_gil(thread, python, view);
	}
	concerned = concerned && gil_read(thread, &view->head);
	view->takes_probed = concerned && takes_are_probed(task, thread);
	wait_step(thread, view, concerned);
	return concerned;
}

static __always_inline void switch_in(struct task_struct *task, struct thread *thread, __u64 now,
				      bool stacks)
{
	if (unlikely(thread->clock.in_ns && thread->clock.out_seen))
		count_loss(LOSS_SWITCHES);
	clock_switch_in(task, thread, now);
	if (unlikely(freezer_may_matter(thread, now))) {
		freezer_apply(thread, python_of(task, thread), now, true);
		wait_skip_stop(thread, now);
	}
	if (stacks && settings.stall_ns && thread->watch.preempted)
		stall_end_preemption(task, thread, now);
	if (stacks && settings.stops)
		profile_switch_in(task, thread, now);
	if (stacks && thread->clock.out_seen)
		stop_end(thread, now, thread->clock.out_ns < segment_start_ns);
}

/* For the current task. A global function, so that the paths through it are verified only once. */
__noinline int switch_in_missed(struct thread *thread, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (thread)
		switch_in(task, thread, clock_missed_switch_in(task, &thread->clock, now), true);
	return 0;
}

/* Call before charging a running thread anything, or its time off CPU would be charged too. */
static __always_inline void switch_in_if_missed(struct task_struct *task, struct thread *thread,
						__u64 now, bool stacks)
{
	if (likely(thread->clock.in_ns))
		return;
	if (stacks)
		switch_in_missed(thread, now);
	else
		switch_in(task, thread, clock_missed_switch_in(task, &thread->clock, now), false);
}

static __always_inline enum thread_state state_after_switch(const struct thread *thread,
							    const struct gil_view *view)
{
	if (thread->wait.start_ns && !view->stopped)
		return STATE_GIL_WAIT;
	return view->runnable ? STATE_RUN_QUEUE : STATE_SLEEP;
}

/* `python` is nullptr unless the GIL was read. Without `stops`, only an event loop wants a stack.
 */
static __always_inline void switch_take_stack(void *ctx, struct task_struct *task,
					      struct thread *thread, struct python_process *python,
					      const struct gil_view *view, __u64 ran_ns,
					      bool preempted)
{
	if (settings.stops) {
		if (likely(!stop_begin(thread, python, view, ran_ns, preempted)))
			return;
		if (thread->draw.threshold_ns && !thread->between_gils)
			gil_locate(thread, python);
	} else {
		thread->offcpu.stack = STACK_UNWALKED;
		if (!thread->loop.sleeping || walk_budget.resume_hook != RESUME_NONE)
			return;
	}
	thread->offcpu.stack = stop_walk(ctx, thread, python ?: python_of(task, thread),
					 CONTEXT_IRQS_OFF, view->now, 0);
}

static __always_inline void switch_out(void *ctx, struct task_struct *task, struct thread *thread,
				       bool preempted, __u64 now, bool stacks)
{
	struct gil_view view = {.now = now, .runnable = preempted || task->__state == TASK_RUNNING};
	bool stops = stacks && settings.stops;
	struct python_process *python = stops ? python_of(task, thread) : nullptr;
	struct cycle cycle = {}; /* stays in registers */

	view.stopped = !view.runnable && task_is_stopped(task);
	thread->sequence++;
	order_accesses();
	switch_in_if_missed(task, thread, now, stacks);
	if (unlikely(stacks && thread->draw.due))
		stop_walk_overdue(ctx, task, thread, now);
	if (stacks)
		loop_wake_if_due(task, thread);
	clock_end(task, thread, now, &cycle);
	gap_end(task, thread, &cycle);
	if (stops)
		profile_end_cycle(thread, &cycle);
	if (stacks && settings.stall_ns && !view.stopped && !thread->clock.stopped)
		stall_end_cycle(task, thread);
	if (!settings.states || !switch_gil(task, thread, python, &view, stops))
		python = nullptr;
	else if (stacks && !stops && view.block != BLOCK_NONE)
		python = python_of(task, thread);
	clock_begin(task, thread, now, state_after_switch(thread, &view), view.stopped);
	if (unlikely(view.stopped))
		freezer_mark(thread, now);
	if (settings.sleep_reasons && thread->clock.off_state == STATE_SLEEP &&
	    !thread->clock.stopped) {
		sleep_explain_current(thread);
		if (stacks && settings.loop_step_ns)
			loop_look(thread, python ?: python_of(task, thread), now);
	}
	if (stacks)
		switch_take_stack(ctx, task, thread, python, &view, cycle.end_ns - cycle.in_ns,
				  preempted);
	if (stops) {
		thread->offcpu.tags = 0;
		profile_switch_out(thread, python, &view);
	}
	if (stacks && settings.stall_ns && python && view.block != BLOCK_NONE)
		stall_watch(ctx, thread, python, &view);
	else if (stacks && settings.stall_ns && view.runnable)
		stall_begin_preemption(thread, now);
	order_accesses();
	thread->sequence++;
}

static __always_inline void switch_tasks(void *ctx, bool preempted, struct task_struct *prev,
					 struct task_struct *next, bool stacks)
{
	/* Read here, it is verified once and not once for each path through a switch-out. */
	bool next_may_be_traced = may_be_traced(next);
	struct thread *thread = may_be_traced(prev) ? thread_of(prev) : nullptr;
	__u64 now = 0;

	if (settings.include_idle && (!prev->pid || !next->pid))
		switch_idle(!prev->pid);
	if (thread) {
		now = bpf_ktime_get_ns();
		switch_out(ctx, prev, thread, preempted, now, stacks);
	}
	thread = next_may_be_traced ? thread_of(next) : nullptr;
	if (thread)
		switch_in(next, thread, now ? now : bpf_ktime_get_ns(), stacks);
}

/* The current task has the CPU back, and is about to leave the scheduler. */
static __always_inline void switch_resume(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = may_be_traced(task) ? thread_of(task) : nullptr;

	if (!thread)
		return;
	if (unlikely(!thread->clock.in_ns))
		switch_in_if_missed(task, thread, bpf_ktime_get_ns(), true);
	if (unlikely(thread->draw.due))
		stop_walk_due(ctx, task, thread, CONTEXT_RESUME);
}
