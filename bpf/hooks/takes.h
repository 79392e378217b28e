/*
 * The uprobe source. Every take of the GIL signals one of its condvars and every drop the other,
 * however the compiler inlined take_gil and drop_gil.
 */
#pragma once

#include "core/gil_wait.h"

/* When the thread's present hold began, or 0. */
static __always_inline __u64 takes_hold_since(struct task_struct *task, const struct thread *thread)
{
	const struct holder_at_attach *initial = holder_at_attach_of(task, thread);

	if (!initial || thread->uprobe_ns >= initial->since_ns)
		return thread->hold_since_ns;
	return initial->uprobes && held_at_attach(task, thread, initial) ? initial->since_ns : 0;
}

static __always_inline void takes_take(struct thread *thread, __u64 now)
{
	if (thread->wait.start_ns)
		wait_close(thread,
			   wait_was_left(thread, BLOCK_NONE, now) ? thread->clock.in_ns : now);
	thread->record.totals.gil_takes++;
	thread->hold_since_ns = now;
}

static __always_inline void takes_drop(struct task_struct *task, struct thread *thread, __u64 now)
{
	__u64 since_ns = takes_hold_since(task, thread);

	if (since_ns && since_ns == thread->hold_since_ns)
		histogram_record(&thread->record, HISTOGRAM_GIL_HOLD, now - since_ns);
	thread->hold_since_ns = 0;
	if (!since_ns)
		return;
	thread->record.totals.gil_hold_ns += now - since_ns;
	if (settings.timeline)
		send_span(thread, SPAN_GIL_HOLD, since_ns, now, STACK_NONE, 0);
}

/* After an exec the old image's probe stays for a while. `probed_image` tells which one fired. */
static __always_inline void takes_signal(__u64 condvar, __u64 probed_image)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	struct python_process *python = thread ? python_of(task, thread) : nullptr;
	const struct python_layout *layout;
	__u64 now;

	if (!python || python->image != probed_image)
		return;
	if (!thread->gil)
		gil_locate(thread, python);
	layout = &python->runtime.layout;
	if (!gil_contains(thread, condvar) &&
	    !(thread->may_change_gil &&
	      (gil_try_address(thread, python, condvar - layout->gil_switch_cond) ||
	       gil_try_address(thread, python, condvar - layout->gil_cond))))
		return;
	now = bpf_ktime_get_ns();
	if (condvar - thread->gil == layout->gil_switch_cond)
		takes_take(thread, now);
	else
		takes_drop(task, thread, now);
	thread->uprobe_ns = now;
}
