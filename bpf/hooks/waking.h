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

	if (!draw_wake(&sleeper->draw, sub_saturating(now, sleeper->clock.out_ns)))
		return STACK_UNWALKED;
	python = python_of(task, waker);
	gil_locate(waker, python);
	return stop_walk(ctx, waker, python, CONTEXT_IRQS_OFF, now, 0);
}

/* Skips a sleeper that is still on its CPU, whose open cycle is that of its previous sleep. */
static __always_inline void waking_record_waker(void *ctx, struct thread *sleeper)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *waker;
	struct pt_regs *registers;
	bool has_waker;

	if (sleeper->clock.in_ns || !(settings.timeline || sleeper->clock.sleep_reason))
		return;
	registers = task_registers(task);
	has_waker = sleep_has_waker(sleeper, registers_syscall(registers).number);
	if (!(settings.timeline || has_waker) || !is_own_call(ctx, task, registers))
		return;
	waker = thread_of(task);
	if (settings.timeline)
		sleeper->offcpu.waker_tid = waker ? waker->record.identity.tid : visible_tid(task);
	if (!waker || !has_waker)
		return;
	sleeper->offcpu.waker = waker->record.identity.key;
	if (!(settings.unwalked_stops & STOP_OTHER) && sleeper->clock.sleep_reason != SLEEP_POLL)
		sleeper->offcpu.waker_stack = waker_stack(ctx, task, waker, sleeper);
}

/* A thread that drops the GIL wakes the next waiter from its own context, so the drop is exact. */
static __always_inline void waking_record_drop(void *ctx, struct thread *sleeper)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *waker;
	struct python_process *python;
	struct gil_record *gil;
	struct syscall call;
	__u64 now, stack = STACK_NONE;

	if (!sleeper->wait.start_ns || sleeper->wait.block != BLOCK_TAKE)
		return;
	call = task_syscall(task);
	if (call.number != SYSCALL_FUTEX || call.first != sleeper->wait.futex ||
	    is_futex_wait(&call))
		return;
	waker = thread_of(task);
	if (!waker || waker->record.identity.image != sleeper->record.identity.image)
		return;
	python = python_of(task, waker);
	if (!python)
		return;
	now = bpf_ktime_get_ns();
	switch_in_if_missed(task, waker, now, true);
	gil_use(waker, &python->runtime, sleeper->gil, sleeper->gil_index);
	gil = gil_record_of(python, waker);
	if (gil->free)
		return;
	if (settings.timeline || gil->seen_holder != waker->tstate) {
		__u64 tstate = current_tstate(task, &python->runtime);

		waker->between_gils |= tstate != waker->tstate;
		waker->tstate = tstate;
		blame_notice_holder(gil, tstate, now);
	}
	if (settings.timeline && !blame_has_stack(waker, gil))
		stack = stop_is_long_hold(gil, now)
				? stop_walk(ctx, waker, python, CONTEXT_IRQS_OFF, now, 0)
				: STACK_UNWALKED;
	blame_drop(waker, gil, stack, now);
}
