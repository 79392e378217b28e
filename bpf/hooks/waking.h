/* What a wake-up tells of a stop: who woke the thread, and that the GIL was dropped. */
#pragma once

#include "hooks/switch.h"

/*
 * Whether the current task's own system call runs this wake-up, and not an interrupt that landed on
 * it. Interrupts use another stack, except on x86 from user mode, where no call is in progress.
 */
static __always_inline bool is_own_call(void *ctx, struct task_struct *task,
					const struct pt_regs *registers)
{
	return registers_syscall(registers).number >= 0 && ctx < (void *)registers &&
	       ctx > task->stack;
}

/* The sleeps that another thread ends by what it does, and not by a signal or an interrupt. */
static __always_inline bool sleep_has_waker(const struct thread *sleeper, __s64 waker_syscall)
{
	__u8 reason = sleeper->clock.sleep_reason;

	if (sleeper->offcpu.syscall == SYSCALL_FUTEX)
		return reason == SLEEP_LOCK && waker_syscall == SYSCALL_FUTEX;
	return reason == SLEEP_LOCK || reason == SLEEP_PIPE || reason == SLEEP_NETWORK ||
	       reason == SLEEP_POLL;
}

/* The waker is the current task, so for a lock this is the end of the `with` block that held it. */
static __always_inline __u64 waker_stack(void *ctx, struct task_struct *task, struct thread *waker,
					 struct thread *sleeper)
{
	__u64 now = bpf_ktime_get_ns();
	struct python_process *python;

	if (likely(!draw_wake(&sleeper->draw, sub_saturating(now, sleeper->clock.out_ns))))
		return STACK_UNWALKED;
	python = python_of(task, waker);
	gil_locate(waker, python);
	return stop_walk(ctx, waker, python, CONTEXT_IRQS_OFF, now, 0);
}

/* The current task, and the system call with which it wakes another. */
struct waking {
	struct task_struct *task;
	struct thread *thread; /* nullptr if it is not traced */
	struct syscall call;
};

/* Skips a sleeper that is still on its CPU, whose open cycle is that of its previous sleep. */
static __always_inline void waking_record_waker(void *ctx, const struct waking *waking,
						struct thread *sleeper)
{
	struct thread *waker = waking->thread;
	bool has_waker = sleep_has_waker(sleeper, waking->call.number);

	if (sleeper->clock.in_ns || !(settings.timeline || has_waker))
		return;
	if (settings.timeline)
		sleeper->offcpu.waker_tid =
			waker ? waker->record.identity.tid : visible_tid(waking->task);
	if (!waker || !has_waker)
		return;
	sleeper->offcpu.waker = waker->record.identity.key;
	if (!(settings.unwalked_stops & STOP_OTHER) && sleeper->clock.sleep_reason != SLEEP_POLL)
		sleeper->offcpu.waker_stack = waker_stack(ctx, waking->task, waker, sleeper);
}

/*
 * Whether the sleeper shows a futex wake to be a drop of a GIL, which then becomes the waker's. It
 * serves where the address tells nothing: with musl, or if the waker's GIL is not yet known.
 */
__noinline int waking_finds_gil(struct thread *waker, const struct thread *sleeper, __u64 futex)
{
	struct python_process *python;

	if (!waker || !sleeper || !sleeper->wait.start_ns || sleeper->wait.block != BLOCK_TAKE ||
	    sleeper->wait.futex != futex ||
	    waker->record.identity.image != sleeper->record.identity.image)
		return false;
	python = python_of(bpf_get_current_task_btf(), waker);
	if (!python)
		return false;
	if (waker->gil != sleeper->gil) /* another interpreter has another thread state */
		waker->tstate_credit = 0;
	gil_use(waker, &python->runtime, sleeper->gil, sleeper->gil_index);
	return true;
}

/* A thread that drops the GIL wakes the next waiter from its own context, so the drop is exact. */
static __always_inline void waking_record_drop(void *ctx, struct task_struct *task,
					       struct thread *waker)
{
	struct python_process *python = python_of(task, waker);
	struct gil_record *gil;
	__u64 now, stack = STACK_NONE;

	if (!python)
		return;
	gil = gil_record_of(python, waker);
	if (gil->free && waker->clock.in_ns)
		return;
	now = bpf_ktime_get_ns();
	switch_in_if_missed(task, waker, now, true);
	if (gil->free)
		return;
	if (settings.timeline || gil->seen_holder != waker->tstate) {
		if (!gil_trusts_tstate(waker, true)) {
			__u64 tstate = current_tstate(task, &python->runtime);

			waker->between_gils |= tstate != waker->tstate;
			waker->tstate = tstate;
		}
		blame_notice_holder(gil, waker->tstate, now);
	}
	if (settings.timeline && !blame_has_stack(waker, gil))
		stack = stop_is_long_hold(gil, now)
				? stop_walk(ctx, waker, python, CONTEXT_IRQS_OFF, now, 0)
				: STACK_UNWALKED;
	blame_drop(waker, gil, stack, now);
}

/*
 * Starts from the waker, whose state is in this CPU's cache. Most wake-ups of a busy Python are on
 * its GIL, and need nothing of the sleeper's.
 */
static __always_inline void waking_record(void *ctx, struct task_struct *woken)
{
	struct waking waking = {.task = bpf_get_current_task_btf()};
	struct thread *waker = may_be_traced(waking.task) ? thread_of(waking.task) : nullptr;
	struct thread *sleeper = nullptr;
	struct pt_regs *registers;
	bool wakes_futex, on_gil, drops;

	if (!waker && !settings.timeline)
		return;
	registers = thread_registers(waking.task, waker);
	if (!is_own_call(ctx, waking.task, registers))
		return;
	waking.thread = waker;
	waking.call = registers_syscall(registers);
	wakes_futex = waker && waking.call.number == SYSCALL_FUTEX && !is_futex_wait(&waking.call);
	on_gil = wakes_futex && gil_contains(waker, waking.call.first);
	drops = on_gil && gil_block_at(waker, waking.call.first) == BLOCK_TAKE;
	if (settings.timeline || !on_gil)
		sleeper = thread_of(woken);
	if (sleeper) {
		waking_record_waker(ctx, &waking, sleeper);
		if (wakes_futex && !on_gil && sleeper->wait.start_ns)
			drops = waking_finds_gil(waker, sleeper, waking.call.first);
	}
	if (drops)
		waking_record_drop(ctx, waking.task, waker);
}
