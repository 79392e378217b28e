/*
 * Decides when a stop's stack is walked. Under the budget that is at the switch-out. Over it, the
 * stop's length decides, so the walk waits until the thread resumes with its stack unchanged.
 */
#pragma once

#include "core/blame.h"
#include "hooks/loop.h"

/* schedule() switches again, without returning, if the thread is preempted as it resumes. */
#define RESCHEDULE_NS (5 * NS_PER_MS)

/* The current task's stack, charged to the budget. `python` is nullptr if it runs no Python. */
static __always_inline __u64 stop_walk(void *ctx, struct thread *thread,
				       const struct python_process *python,
				       enum stack_context context, __u64 now, __u64 unchanged_ns)
{
	struct stack_request request = {
		.image = thread->record.identity.image,
		.now = now,
		.unchanged_ns = unchanged_ns,
		.tstate = python ? thread->tstate : 0,
		.context = context,
		.budgeted = true,
	};

	return stack_capture(ctx, &request, python ? &python->runtime : nullptr, &thread->memo);
}

/* Whether a hold has lasted long enough that its span on a timeline must have a stack. */
static __always_inline bool stop_is_long_hold(const struct gil_record *gil, __u64 now)
{
	return sub_saturating(now, gil->hold_since_ns) >= walk_budget.threshold_ns;
}

/* The reasons to walk at the switch-out although the budget is spent. None depends on the stop. */
static __always_inline bool stop_cannot_wait(const struct thread *thread,
					     struct python_process *python,
					     const struct gil_view *view, __u64 ran_ns,
					     bool preempted)
{
	const struct gil_record *gil;

	/* Another long sleep is likely, in which NUMA balancing can put the frames out of reach. */
	if (thread->draw.follows_idling || (preempted && walk_budget.resume_hook != RESUME_ALWAYS))
		return true;
	if (!settings.timeline || !python)
		return false;
	gil = gil_record_of(python, thread);
	return ran_ns >= walk_budget.threshold_ns ||
	       (gil->holder == thread->record.identity.key && stop_is_long_hold(gil, view->now) &&
		!blame_has_stack(thread, gil));
}

static __always_inline bool stop_is_shown(const struct thread *thread,
					  const struct python_process *python,
					  const struct gil_view *view)
{
	bool holds = python && gil_is_held_by(&view->head, thread->tstate);
	__u32 kinds = (thread->wait.start_ns ? STOP_WAITING : 0) | (holds ? STOP_HOLDING : 0);

	return (kinds ?: STOP_OTHER) & ~settings.unwalked_stops;
}

/*
 * At a switch-out with `stops`, after a slice of `ran_ns`. `python` is nullptr unless the GIL was
 * read. Returns whether to walk now.
 */
static __always_inline bool stop_begin(struct thread *thread, struct python_process *python,
				       const struct gil_view *view, __u64 ran_ns, bool preempted)
{
	__u32 threshold_ns = walk_budget.threshold_ns;
	bool waits;

	waits = threshold_ns && !stop_cannot_wait(thread, python, view, ran_ns, preempted);
	draw_begin(&thread->draw, threshold_ns, waits);
	if (settings.unwalked_stops && !stop_is_shown(thread, python, view))
		thread->offcpu.stack = STACK_NONE;
	/* A retry of a wait for the GIL is still at the same line. */
	else if (!view->continues_wait || thread->offcpu.stack < STACK_RESERVED_COUNT)
		thread->offcpu.stack = STACK_UNWALKED;
	return !waits && thread->offcpu.stack == STACK_UNWALKED;
}

/* At the switch-in. `weighs_in_full` for a stop of which an earlier segment has had a part. */
static __always_inline void stop_end(struct thread *thread, __u64 now, bool weighs_in_full)
{
	struct stop_draw *draw = &thread->draw;
	__u64 length_ns = sub_saturating(now, thread->clock.out_ns);
	bool wanted = false;

	if (settings.stops) {
		/* A long wait for the GIL is a row of short stops, and must have its stack too. */
		if (weighs_in_full ||
		    (thread->wait.start_ns && now - thread->wait.start_ns >= draw->threshold_ns))
			draw->may_be_short = false;
		draw_end(draw, length_ns, thread->offcpu.blame_ns);
		draw->follows_idling = length_ns >= MAX_THRESHOLD_NS;
		wanted = draw_has_weight(draw);
		if (draw_is_short(draw)) {
			thread->offcpu.tags |= IN_SHORT_STOP;
			if (thread->offcpu.blame_ns)
				thread->record.totals.counters[COUNTER_SHORT_STOP_BLAME_NS] +=
					thread->offcpu.blame_ns;
		}
	}
	if (settings.loop_step_ns && thread->loop.sleeping)
		wanted |= length_ns >= loop_stack_wanted_ns(&thread->loop);
	draw->due = wanted && thread->offcpu.stack == STACK_UNWALKED;
}

/* Gives the stack of the stop that has just ended to the wait or the hold that it was part of. */
__noinline int stop_share_stack(struct thread *thread, struct python_process *python)
{
	const struct offcpu_context *offcpu;

	if (!settings.stops || !thread || !python)
		return 0;
	offcpu = &thread->offcpu;
	if (thread->wait.start_ns)
		thread->stall.stack = offcpu->stack;
	if (offcpu->blame_ns)
		blame_offer_stack(thread, gil_record_of(python, thread), offcpu->stack,
				  offcpu->tags & ~IN_SHORT_STOP,
				  thread->clock.in_ns - thread->clock.out_ns, thread->clock.in_ns);
	return 0;
}

/* For the current task, whose stop is due and which has not left the scheduler since. */
static __always_inline void stop_walk_due(void *ctx, struct task_struct *task,
					  struct thread *thread, enum stack_context context)
{
	struct python_process *python = python_of(task, thread);

	if (!thread->between_gils)
		gil_locate(thread, python);
	thread->offcpu.stack =
		stop_walk(ctx, thread, python, context, bpf_ktime_get_ns(), thread->clock.out_ns);
	thread->draw.due = false;
	stop_share_stack(thread, python);
}

/* At a switch-out, if the hook at resume never ran for the stop before. */
static __always_inline void stop_walk_overdue(void *ctx, struct task_struct *task,
					      struct thread *thread, __u64 now)
{
	if (walk_budget.resume_hook == RESUME_SCHEDULE && task->__state == TASK_RUNNING &&
	    task_syscall(task).number == thread->offcpu.syscall &&
	    now - thread->clock.in_ns < RESCHEDULE_NS) {
		stop_walk_due(ctx, task, thread, CONTEXT_IRQS_OFF);
		return;
	}
	thread->draw.due = false;
	/* A short stop's time goes to the others that were drawn. */
	if (draw_is_short(&thread->draw)) {
		thread->draw.point_ns = thread->draw.threshold_ns;
	} else if (settings.stops) {
		thread->offcpu.stack = STACK_LOST;
		count_loss(LOSS_STACKS);
	}
}
