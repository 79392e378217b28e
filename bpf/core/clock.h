/*
 * Splits a thread's wall time among the four states, one cycle at a time. All of it happens at
 * switch-out, when the kernel's own accounts of the thread are up to date.
 */
#pragma once

#include "core/histogram.h"
#include "core/thread.h"

static __always_inline __u64 sub_saturating(__u64 from, __u64 amount)
{
	__s64 difference = (__s64)(from - amount);
	__s64 negative = difference >> 63;

	barrier_var(negative); /* keeps this free of branches, for the verifier's sake */
	return difference & ~negative;
}

static __always_inline __u64 min_u64(__u64 a, __u64 b)
{
	return a - sub_saturating(a, b);
}

/*
 * Splits a cycle, given its CPU time and run-queue time by the kernel's accounts. The CPU clock
 * starts at the wake-up, so what exceeds the slice comes out of the time off CPU. It also skips
 * what the hypervisor steals, so what falls short of the slice counts as waiting for a CPU.
 */
static __always_inline void clock_split(const struct thread_clock *clock, __u64 cpu_ns,
					__u64 queued_ns, struct cycle *cycle)
{
	__u64 length = cycle->end_ns - cycle->out_ns;
	__u64 cpu = min_u64(cpu_ns, length);
	__u64 stolen = sub_saturating(cycle->end_ns - cycle->in_ns, cpu);
	__u64 off = length - cpu - stolen;

	cycle->state_ns[STATE_ON_CPU] = cpu;
	cycle->state_ns[STATE_GIL_WAIT] = clock->off_state == STATE_GIL_WAIT ? off : 0;
	cycle->state_ns[STATE_SLEEP] =
		clock->off_state == STATE_SLEEP ? sub_saturating(off, queued_ns) : 0;
	cycle->state_ns[STATE_RUN_QUEUE] =
		length - cpu - cycle->state_ns[STATE_GIL_WAIT] - cycle->state_ns[STATE_SLEEP];
}

/* For a cycle whose off_state is STATE_SLEEP. */
static __always_inline enum activity clock_sleep_reason(const struct thread_clock *clock)
{
	__u64 index = clock->stopped ? SLEEP_STOPPED : clock->sleep_reason;

	index -= FIRST_SLEEP_REASON;
	barrier_var(index);
	return index < SLEEP_REASON_COUNT ? FIRST_SLEEP_REASON + index : SLEEP_OTHER;
}

static __always_inline void clock_add_totals(struct thread *thread, const struct cycle *cycle)
{
	struct thread_totals *totals = &thread->record.totals;

	for (int state = 0; state < STATE_COUNT; state++)
		totals->state_ns[state] += cycle->state_ns[state];
	if (settings.sleep_reasons ? thread->clock.off_state == STATE_SLEEP
				   : unlikely(thread->clock.stopped))
		totals->counters[sleep_counter(clock_sleep_reason(&thread->clock))] +=
			cycle->state_ns[STATE_SLEEP];
}

/* An interval whose start was not seen has no known length, and enters no histogram. */
static __always_inline void clock_count_off_interval(struct thread *thread, __u64 queued_ns)
{
	const struct thread_clock *clock = &thread->clock;
	__u64 off = sub_saturating(clock->in_ns, clock->out_ns);

	if (unlikely(!clock->out_seen))
		return;
	histogram_record(&thread->record, HISTOGRAM_OFF_CPU, off);
	histogram_record(&thread->record, HISTOGRAM_RUN_QUEUE, min_u64(queued_ns, off));
}

/* Some kernels do not trace every switch. Estimates a missed switch-in from the CPU time since. */
static __always_inline __u64 clock_missed_switch_in(struct task_struct *task,
						    const struct thread_clock *clock, __u64 now)
{
	return now - min_u64(sub_saturating(task->se.sum_exec_runtime, clock->runtime),
			     sub_saturating(now, clock->out_ns));
}

static __always_inline struct rq *task_run_queue(struct task_struct *task)
{
	return bpf_core_field_exists(task->se.cfs_rq) ? BPF_CORE_READ(task, se.cfs_rq, rq)
						      : nullptr;
}

/* With CONFIG_IRQ_TIME_ACCOUNTING, a task's CPU clock skips interrupts as it does stolen time. */
static __always_inline bool clock_skips_interrupts(void)
{
	return settings.states && bpf_core_field_exists(((struct rq *)0)->prev_irq_time);
}

static __always_inline __u64 cpu_interrupt_ns(struct task_struct *task)
{
	struct rq *rq = task_run_queue(task);

	return BPF_CORE_READ(rq, prev_irq_time);
}

static __always_inline void clock_switch_in(struct task_struct *task, struct thread *thread,
					    __u64 now)
{
	thread->clock.in_ns = now;
	if (clock_skips_interrupts())
		thread->interrupt_ns = cpu_interrupt_ns(task);
}

/* What interrupts took of this slice. That counts as CPU time, as it does on other kernels. */
static __always_inline __u64 clock_interrupts(struct task_struct *task, const struct thread *thread,
					      __u64 limit_ns)
{
	if (!clock_skips_interrupts())
		return 0;
	return min_u64(sub_saturating(cpu_interrupt_ns(task), thread->interrupt_ns), limit_ns);
}

/* Accounts for the cycle that ends with this switch-out. clock_begin() must follow. */
static __always_inline void clock_end(struct task_struct *task, struct thread *thread, __u64 now,
				      struct cycle *cycle)
{
	struct thread_clock *clock = &thread->clock;
	__u64 runtime = task->se.sum_exec_runtime;
	__u64 queued = task->sched_info.run_delay - clock->run_delay;

	if (clock->in_seen) {
		histogram_record(&thread->record, HISTOGRAM_ON_CPU, now - clock->in_ns);
		clock_count_off_interval(thread, queued);
	}
	if (!settings.states) {
		clock->runtime = runtime;
		return;
	}

	cycle->out_ns = clock->out_ns;
	cycle->in_ns = clock->in_ns;
	cycle->end_ns = now;
	clock->runtime -= clock_interrupts(task, thread, now - clock->in_ns);
	clock_split(clock, sub_saturating(runtime, clock->runtime), queued, cycle);
	clock_add_totals(thread, cycle);
	/* CPU time that did not fit carries over, unless it predates the trace. */
	clock->runtime = clock->out_seen ? clock->runtime + cycle->state_ns[STATE_ON_CPU] : runtime;
}

static __always_inline void clock_begin(struct task_struct *task, struct thread *thread, __u64 now,
					enum thread_state off_state, bool stopped)
{
	struct thread_clock *clock = &thread->clock;

	clock->out_ns = now;
	clock->in_ns = 0;
	clock->run_delay = task->sched_info.run_delay;
	clock->off_state = off_state;
	clock->sleep_reason = ACTIVITY_UNKNOWN;
	clock->out_seen = true;
	clock->in_seen = true;
	clock->stopped = stopped;
	clock->frozen = false;
}

/*
 * The CPU time of a slice that is still running. sum_exec_runtime lags by up to a tick, so take
 * the slice's length, less what the run queue's clocks show to have been stolen from it.
 */
static __always_inline __u64 clock_running_cpu(struct task_struct *task,
					       const struct thread *thread, __u64 slice)
{
	struct rq *rq = task_run_queue(task);
	__u64 counted = sub_saturating(task->se.sum_exec_runtime, thread->clock.runtime);
	__u64 arrival = task->sched_info.last_arrival;
	__u64 elapsed, ran, stolen;

	if (!rq)
		return slice;
	elapsed = min_u64(sub_saturating(BPF_CORE_READ(rq, clock), arrival), slice);
	ran = counted + sub_saturating(BPF_CORE_READ(rq, clock_task), task->se.exec_start);
	stolen = sub_saturating(elapsed, ran);
	stolen -= clock_interrupts(task, thread, stolen);
	return counted + sub_saturating(slice - stolen, counted);
}

/* Accounts for the unfinished cycle, on a copy of the thread's state or on a dying thread's own. */
static __always_inline void clock_settle(struct task_struct *task, struct thread *thread, __u64 now,
					 struct cycle *cycle)
{
	struct thread_clock *clock = &thread->clock;
	__u64 queued = task->sched_info.run_delay - clock->run_delay;
	__u64 cpu = 0;

	cycle->out_ns = clock->out_ns;
	cycle->end_ns = clock->out_ns + sub_saturating(now, clock->out_ns);
	cycle->in_ns = cycle->end_ns;
	if (clock->in_ns && (clock->in_seen || task_is_on_cpu(task))) {
		cycle->in_ns = min_u64(clock->in_ns, cycle->end_ns);
		cpu = clock_running_cpu(task, thread, cycle->end_ns - cycle->in_ns);
		clock_count_off_interval(thread, queued);
	} else if (task_is_on_cpu(task)) {
		cycle->in_ns = clock_missed_switch_in(task, clock, cycle->end_ns);
		cpu = cycle->end_ns - cycle->in_ns;
	} else if (task->__state == TASK_RUNNING && task->sched_info.last_queued) {
		struct rq *rq = task_run_queue(task);

		queued += sub_saturating(BPF_CORE_READ(rq, clock), task->sched_info.last_queued);
	}
	clock_split(clock, cpu, queued, cycle);
	clock_add_totals(thread, cycle);
}
