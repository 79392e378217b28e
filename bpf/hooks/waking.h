/* What a wake-up tells a profile: who woke the thread, and that the GIL was dropped. */
#pragma once

#include "hooks/switch.h"

/* Interrupts have a stack of their own, except on x86 from user mode, where no call is open. */
static __always_inline bool is_own_call(void *ctx, struct task_struct *task)
{
	__u64 here, top;
	void *pointers[] = {ctx, task_registers(task)};

	/* The verifier compares only numbers. */
	bpf_probe_read_kernel(&here, sizeof(here), &pointers[0]);
	bpf_probe_read_kernel(&top, sizeof(top), &pointers[1]);
	return task_syscall(task).number >= 0 && here < top &&
	       here > (__u64)BPF_CORE_READ(task, stack);
}

static __always_inline void waking_note_waker(void *ctx, struct thread *sleeper)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct thread *waker = thread_of(task);

	if (is_own_call(ctx, task))
		sleeper->offcpu.waker_tid = waker ? waker->record.identity.tid : visible_tid(task);
}

/* A thread that drops the GIL wakes the next waiter from its own context, so the drop is exact. */
static __always_inline void waking_note_drop(void *ctx, struct thread *sleeper)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *waker = thread_of(task);
	struct python_process *python;
	struct gil_record *gil;
	struct syscall call;
	__u64 now, stack = STACK_NONE;

	if (!waker)
		return;
	call = task_syscall(task);
	if (!sleeper->wait.start_ns || sleeper->wait.block != BLOCK_TAKE ||
	    call.number != SYSCALL_FUTEX || call.first != sleeper->wait.futex ||
	    is_futex_wait(&call) || waker->record.identity.image != sleeper->record.identity.image)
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
		stack = profile_stack(ctx, waker, python, CONTEXT_IRQS_OFF, now);
	blame_drop(waker, gil, stack, now);
}
