/* Feeds a thread's sleeps and samples to core/loop_step.h, and reports its long steps. */
#pragma once

#include "core/clock.h"
#include "core/gil_futex.h"
#include "core/loop_step.h"
#include "core/sleep_reason.h"

/* Call it once the thread runs again, and before the cycle's stack is replaced. */
__noinline int loop_wake(struct thread *thread, __u64 end_ns, __u64 slept_ns)
{
	__u64 stack;

	if (!settings.loop_step_ns || !thread)
		return 0;
	stack = thread->offcpu.stack;
	loop_end_sleep(&thread->loop, end_ns, slept_ns,
		       stack == STACK_UNWALKED || stack == STACK_LOST ? STACK_NONE : stack,
		       settings.loop_step_ns);
	return 0;
}

/* For the current task. */
static __always_inline void loop_wake_if_due(struct task_struct *task, struct thread *thread)
{
	const struct thread_clock *clock = &thread->clock;

	if (settings.loop_step_ns && thread->loop.sleeping)
		loop_wake(thread, clock->in_ns,
			  sub_saturating(clock->in_ns - clock->out_ns,
					 task->sched_info.run_delay - clock->run_delay));
}

static __always_inline void loop_send(const struct thread *thread, struct loop_step *step,
				      bool was_polling)
{
	step->kind = EVENT_LOOP_STEP;
	step->thread = thread->record.identity.key;
	step->switches = thread->loop.switches;
	if (settings.stall_ns && step->own_ns >= settings.stall_ns && !was_polling)
		send_now(step, sizeof(*step), LOSS_EVENTS);
	else
		send(step, sizeof(*step), LOSS_EVENTS);
}

/* For the current task, when it is sampled or has just begun a sleep. */
__noinline int loop_look(struct thread *thread, struct python_process *python, __u64 now)
{
	struct loop_observation seen = {.now = now};
	struct loop_step ended = {};
	bool was_polling;
	__u64 tstate;

	if (!settings.loop_step_ns || !thread || !python)
		return 0;
	if (!settings.stops)
		gil_locate(thread, python);
	tstate = thread->tstate;
	seen.version = tstate ? user_word(tstate + python->runtime.layout.tstate_context_ver) : 0;
	seen.cpu_ns = thread->record.totals.state_ns[STATE_ON_CPU];
	if (thread->clock.in_ns)
		seen.cpu_ns += sub_saturating(now, thread->clock.in_ns);
	else
		seen.sight = thread->clock.sleep_reason == SLEEP_POLL ? SEEN_POLLING : SEEN_ASLEEP;
	was_polling = thread->loop.sight == SEEN_POLLING;
	if (loop_observe(&thread->loop, &seen, settings.loop_step_ns, &ended))
		loop_send(thread, &ended, was_polling);
	return 0;
}

/* How long the sleep that begins must last for its step to need its stack; 0 if it never will. */
static __always_inline __u64 loop_stack_wanted_ns(const struct loop_watch *watch)
{
	if (!watch->sleeping)
		return 0;
	return 1 + sub_saturating(loop_next_vote_ns(watch, settings.loop_step_ns),
				  loop_seen_own_ns(watch));
}

/* A thread that sleeps as it is adopted may be in a step, whose version cannot be read. */
static __always_inline void loop_adopt_sleeper(struct thread *thread, __u64 now)
{
	thread->loop.start_ns = now;
	thread->loop.sleeping = settings.loop_step_ns;
}

/* `thread` is a copy, or is no longer live, and its open cycle is settled. */
__noinline int loop_snapshot(struct thread *thread)
{
	struct loop_step *step;
	struct cycle *cycle;

	if (!settings.loop_step_ns || !thread)
		return 0;
	cycle = &thread->record.open_cycle;
	step = &thread->record.open_step;
	if (thread->loop.sleeping && thread->offcpu.stack == STACK_AT_ATTACH)
		cycle->stack =
			STACK_AT_ATTACH; /* asks user space to walk it, also without a profile */
	if (thread->loop.sleeping)
		loop_wake(thread, cycle->in_ns, cycle->state_ns[STATE_SLEEP]);
	step->thread = thread->record.identity.key;
	step->switches = thread->loop.switches;
	step->polling = thread->clock.sleep_reason == SLEEP_POLL;
	if (!loop_is_long(&thread->loop, 0, settings.loop_step_ns))
		return 0;
	loop_describe(&thread->loop, step);
	if (thread->offcpu.stack == STACK_UNWALKED && cycle->in_ns == cycle->end_ns &&
	    cycle->state_ns[STATE_SLEEP] > step->own_ns / 2)
		step->stack = STACK_NONE; /* user space has to walk it */
	return 0;
}
