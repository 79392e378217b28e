/*
 * Until user space has found a process's interpreter, its GIL waits pass for sleep. This counts the
 * sleeps that could be such waits, so that the report can say what was not measured.
 */
#pragma once

#include "core/clock.h"
#include "core/gil_futex.h"

#define GIL_MAX_SIZE 256
#define DEFAULT_SWITCH_INTERVAL_NS (5 * NS_PER_MS)

/*
 * For a thread that sleeps on `futex`, in a process with no python_process. take_gil's wait is
 * timed. The forced switch is not, but is in the same struct as the thread's last timed wait.
 */
static __always_inline void gap_begin(struct task_struct *task, struct thread *thread, __u64 futex)
{
	if (fourth_argument(task_registers(task)))
		thread->gap_futex = futex;
	thread->clock.gil_gap = futex - thread->gap_futex < GIL_MAX_SIZE;
}

/* If the interpreter has been found since the sleep began, it shows whether that was on the GIL. */
__noinline int gap_count(struct thread *thread, const struct python_process *python, __u64 sleep_ns)
{
	if (!thread)
		return 0;
	/* musl's futex tells nothing, but a waiter would have woken after one interval. */
	if (python && python->runtime.condvar_waits_on_stack)
		sleep_ns = min_u64(sleep_ns, DEFAULT_SWITCH_INTERVAL_NS);
	else if (python &&
		 thread->gap_futex - python->runtime.gil >= python->runtime.layout.gil_size)
		sleep_ns = 0;
	thread->record.totals.counters[COUNTER_GIL_GAP_NS] += sleep_ns;
	thread->clock.gil_gap = false;
	return 0;
}

static __always_inline void gap_end(struct task_struct *task, struct thread *thread,
				    const struct cycle *cycle)
{
	if (unlikely(thread->clock.gil_gap))
		gap_count(thread, python_of(task, thread), cycle->state_ns[STATE_SLEEP]);
}
