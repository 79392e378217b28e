/*
 * What gilscope measures, in the terms that the kernel side and the reports share. Recordings store
 * the numbers of these enums, so add only at their ends.
 */
#pragma once

#include "abi/types.h"

enum thread_state {
	STATE_ON_CPU,
	STATE_GIL_WAIT,
	STATE_RUN_QUEUE,
	STATE_SLEEP,
	STATE_COUNT,
};

/* What a thread was doing within a state: what it ran, or why it slept. */
enum activity {
	ACTIVITY_UNKNOWN, /* and in the two states of waiting to run */
	RUNNING_PYTHON,
	RUNNING_NATIVE, /* without the GIL, or without a Python frame */
	RUNNING_GC,
	RUNNING_KERNEL,
	SLEEP_LOCK,
	SLEEP_NETWORK,
	SLEEP_DISK,
	SLEEP_PIPE,
	SLEEP_TIMER,
	SLEEP_CHILD,
	SLEEP_POLL,
	SLEEP_STOPPED, /* by a signal, a debugger or a freezer */
	SLEEP_OTHER,
	ACTIVITY_COUNT,
};

#define FIRST_SLEEP_REASON SLEEP_LOCK
#define SLEEP_REASON_COUNT (SLEEP_OTHER - FIRST_SLEEP_REASON + 1)

/* A thread's further totals. They only grow, and pass from the kernel to a report by number. */
enum counter {
	COUNTER_SLEEP_NS, /* the first of SLEEP_REASON_COUNT: see sleep_counter() */
	COUNTER_GIL_GAP_NS = COUNTER_SLEEP_NS + SLEEP_REASON_COUNT, /* see LOSS_GIL_GAP_NS */
	COUNTER_PAGE_FAULTS,
	COUNTER_SHORT_STOP_BLAME_NS, /* what others waited during its stops with IN_SHORT_STOP */
	COUNTER_COUNT,
};

static inline enum counter sleep_counter(enum activity reason)
{
	return (enum counter)(COUNTER_SLEEP_NS + reason - FIRST_SLEEP_REASON);
}

enum histogram_kind {
	HISTOGRAM_ON_CPU,
	HISTOGRAM_OFF_CPU,
	HISTOGRAM_RUN_QUEUE,
	HISTOGRAM_GIL_WAIT,
	HISTOGRAM_GIL_HOLD,
	HISTOGRAM_COUNT,
};

/* Bucket 0 holds 0 and 1 units, bucket i holds 2^i to 2^(i+1) - 1, and the last is open-ended. */
#define HISTOGRAM_BUCKETS 36

/* A hold is long once it has kept a waiter for this many switch intervals, and this long. */
#define LONG_HOLD_INTERVALS 3
#define LONG_HOLD_MIN_NS (15 * NS_PER_MS)

/* In a profile, a step of an event loop is long once it has run or slept for this long. */
#define LONG_STEP_NS (20 * NS_PER_MS)

/* What else was true while a stack was on a thread. */
enum tag {
	IN_GC = 1 << 0,		    /* collecting garbage */
	IN_LONG_HOLD = 1 << 1,	    /* keeping the GIL long after a waiter asked for it */
	IN_BLOCKED_HOLD = 1 << 2,   /* asleep with the GIL */
	IN_PREEMPTED_HOLD = 1 << 3, /* waiting for a CPU with the GIL */
	IN_STOP_THE_WORLD = 1 << 4, /* free-threaded: paused, or waiting for the others to pause */
	IN_OBJECT_LOCK = 1 << 5,    /* free-threaded: waiting for a contended object's lock */
	IN_HOLD = 1 << 6,	    /* holding the GIL */
	IN_RETAKES = 1 << 7,	    /* dropping the GIL, and taking it back before a waiter */
	IN_TIMED_WAIT = 1 << 8,	    /* asleep with a time-out */
	IN_LOOP_STEP = 1 << 9,	    /* in an event loop's step that blocks, or has run for long */
	IN_PAGE_FAULT = 1 << 10,
	IN_ACCEPT = 1 << 11,	  /* asleep on a listening socket, until a client connects */
	IN_CLIENT_WAIT = 1 << 12, /* asleep on a connection that this side accepted */
	IN_SHORT_STOP = 1 << 13,  /* one of the stops that are sampled: its weight is an estimate */
};

/* What a timeline is made of. */
enum span_kind {
	SPAN_ON_CPU,	  /* switch-in to switch-out; no stack */
	SPAN_OFF_CPU,	  /* switch-out to switch-in, with the stack at switch-out */
	SPAN_GIL_WAIT,	  /* one whole wait, retries included, with the waiter's stack */
	SPAN_GIL_HOLD,	  /* with uprobes, a take to its drop; no stack */
	SPAN_GIL_BLOCKER, /* the part of a hold that made someone wait, with the holder's stack */
	SPAN_GC,	  /* one collection; no stack */
	SPAN_SAMPLE,	  /* an instant: the stack of a running thread */
	SPAN_CREATED,	  /* an instant: the thread began; the stack and peer are its creator's */
	SPAN_LOOP_STALL,  /* one step of an event loop that blocked or ran for long */
	SPAN_SUMMED,	  /* many short stretches on and off CPU in a row; no stack */
	SPAN_KIND_COUNT,
};
