/*
 * Times the steps of an event loop. PyThreadState.context_ver changes between any two callbacks,
 * task steps or greenlets, and not during one, so a step lasts while that word stays the same. It
 * is read when the thread sleeps or is sampled.
 *
 * An idle loop and a plain thread also keep the word the same. They pass for long steps here, and
 * user space drops them by their frames. Compiled for BPF and for the host.
 */
#pragma once

#include "abi/thread.h"

/* Until a thread first enters a Context or switches greenlets, context_ver is at most this. */
#define FIRST_CONTEXT_VERSION 1

/* About what a step takes that only hands a result on. */
#define TRIVIAL_STEP_NS (50 * NS_PER_US)

/* A step that runs on for this long after a sample was not just winding up at that sample. */
#define CONFIRMING_NS (4 * TRIVIAL_STEP_NS)

/* How a thread was found. */
enum loop_sight {
	SEEN_RUNNING,
	SEEN_ASLEEP,
	SEEN_POLLING, /* asleep as an idle loop is */
};

struct loop_observation {
	__u64 version;
	__u64 now;
	__u64 cpu_ns; /* the thread's total */
	__u32 sight;
};

/* A weighted Boyer-Moore vote: a stack that has most of the weight wins. */
struct stack_vote {
	__u64 stack;
	__u64 lead_ns;
};

/* The step in progress. Its "own" time leaves out waiting for a CPU or for the GIL. */
struct loop_watch {
	__u64 version;
	__u64 start_ns; /* 0 if there is no step */
	__u64 seen_ns;	/* the last instant that is known to be in the step */
	__u64 seen_cpu_ns;
	__u64 margin_ns; /* the estimate of its own time before it was first seen */
	__u64 cpu_ns;	 /* since it was first seen */
	__u64 sleep_ns;
	__u64 voted_ns; /* its own time at the last vote */
	struct stack_vote running;
	struct stack_vote asleep;
	__u64 confirmed_stack; /* the leader of `running` when the step was last seen to run on */
	__u8 sight;	       /* the last one */
	bool sleeping;	       /* loop_end_sleep() is due */
	bool switches;	       /* the version has changed while the thread was traced */
};

static __always_inline __u64 loop_seen_own_ns(const struct loop_watch *watch)
{
	return watch->cpu_ns + watch->sleep_ns;
}

/*
 * The own time at which the step next needs a stack. The gaps grow with the step, so that a plain
 * thread's endless step costs few walks.
 */
static __always_inline __u64 loop_next_vote_ns(const struct loop_watch *watch, __u64 threshold_ns)
{
	return watch->voted_ns ? watch->voted_ns + threshold_ns / 4 + watch->voted_ns / 8
			       : threshold_ns / 2;
}

static __always_inline bool loop_wants_stack(const struct loop_watch *watch, __u64 threshold_ns)
{
	return watch->start_ns && loop_seen_own_ns(watch) >= loop_next_vote_ns(watch, threshold_ns);
}

/* The stack stands for all the own time since the last vote. */
static __always_inline void loop_vote(struct loop_watch *watch, struct stack_vote *vote,
				      __u64 stack)
{
	__u64 weight_ns = loop_seen_own_ns(watch) - watch->voted_ns;

	watch->voted_ns += weight_ns;
	if (vote->stack == stack)
		vote->lead_ns += weight_ns;
	else if (vote->lead_ns > weight_ns)
		vote->lead_ns -= weight_ns;
	else
		*vote = (struct stack_vote){stack, weight_ns - vote->lead_ns};
}

/* `stack` is STACK_NONE if the sleep was not walked. */
static __always_inline void loop_end_sleep(struct loop_watch *watch, __u64 end_ns, __u64 slept_ns,
					   __u64 stack, __u64 threshold_ns)
{
	watch->sleeping = false;
	watch->seen_ns = end_ns;
	watch->sleep_ns += slept_ns;
	if (stack != STACK_NONE && loop_wants_stack(watch, threshold_ns))
		loop_vote(watch, &watch->asleep, stack);
}

/*
 * Estimates how much of the CPU time between two observations of different steps belongs to the
 * step at one end. A callback changes the version twice, on its way in and on its way out.
 */
static __always_inline __u64 loop_margin(__u64 gap_ns, __u64 changes, enum loop_sight this_end,
					 enum loop_sight other_end)
{
	__u64 steps = (__u32)changes / 2 + 1, trivial_ns = steps * TRIVIAL_STEP_NS;

	/* A sample favours long steps, but a step that sleeps is as long as its neighbours. */
	if (this_end != SEEN_RUNNING && steps > 2)
		return gap_ns / steps;
	if (other_end == SEEN_POLLING && trivial_ns < gap_ns / 2)
		return gap_ns - trivial_ns;
	return gap_ns / 2;
}

/* Spreads the time that the thread spent waiting to run evenly over the gap. */
static __always_inline __u64 loop_margin_wall_ns(__u64 margin_ns, __u64 gap_ns, __u64 wall_gap_ns)
{
	return wall_gap_ns * (margin_ns * 1024 / (gap_ns + 1)) / 1024;
}

/* The margins are estimates, so half of the threshold must have been seen. */
static __always_inline bool loop_is_long(const struct loop_watch *watch, __u64 end_margin_ns,
					 __u64 threshold_ns)
{
	__u64 own_ns = loop_seen_own_ns(watch);

	return watch->start_ns && own_ns >= threshold_ns / 2 &&
	       watch->margin_ns + own_ns + end_margin_ns >= threshold_ns;
}

static __always_inline void loop_describe(const struct loop_watch *watch, struct loop_step *step)
{
	bool slept = watch->sleep_ns >= watch->cpu_ns;
	__u64 asleep = watch->asleep.stack,
	      running = watch->confirmed_stack ?: watch->running.stack;

	step->start_ns = watch->start_ns;
	step->end_ns = watch->seen_ns;
	step->own_ns = watch->margin_ns + loop_seen_own_ns(watch);
	step->stack = slept ? asleep ?: running : running ?: asleep;
}

/* Returns whether a long step has just ended, and then describes it in `ended`. */
static __always_inline bool loop_observe(struct loop_watch *watch,
					 const struct loop_observation *seen, __u64 threshold_ns,
					 struct loop_step *ended)
{
	__u64 gap_ns = seen->cpu_ns > watch->seen_cpu_ns ? seen->cpu_ns - watch->seen_cpu_ns : 0;
	__u64 changes = seen->version - watch->version;
	bool was_long = false;

	if (!changes && watch->start_ns) {
		watch->cpu_ns += gap_ns;
		if (gap_ns >= CONFIRMING_NS)
			watch->confirmed_stack = watch->running.stack;
	} else {
		bool switches = watch->version != 0;
		__u64 wall_gap_ns = seen->now - watch->seen_ns;
		__u64 before_ns = 0, after_ns = 0, start_ns;

		if (switches) {
			before_ns = loop_margin(gap_ns, changes, watch->sight, seen->sight);
			after_ns = loop_margin(gap_ns, changes, seen->sight, watch->sight);
		}
		was_long = loop_is_long(watch, before_ns, threshold_ns);
		if (was_long) {
			loop_describe(watch, ended);
			ended->own_ns += before_ns;
			ended->end_ns += loop_margin_wall_ns(before_ns, gap_ns, wall_gap_ns);
		}
		start_ns = seen->now - loop_margin_wall_ns(after_ns, gap_ns, wall_gap_ns);
		*watch = (struct loop_watch){
			.version = seen->version,
			.start_ns = seen->version > FIRST_CONTEXT_VERSION ? start_ns : 0,
			.margin_ns = after_ns,
			/* The version reads 0 once an exiting thread has lost its state. */
			.switches = switches && seen->version > watch->version,
		};
	}
	watch->seen_ns = seen->now;
	watch->seen_cpu_ns = seen->cpu_ns;
	watch->sight = seen->sight;
	watch->sleeping = watch->start_ns && seen->sight != SEEN_RUNNING;
	return was_long;
}
