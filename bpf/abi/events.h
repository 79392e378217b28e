/* What every record in the ring buffer shares, and the settings that shape the programs. */
#pragma once

#include "abi/losses.h"
#include "abi/types.h"

enum event_kind {
	EVENT_THREAD_START,
	EVENT_THREAD_SNAPSHOT,
	EVENT_THREAD_EXIT,
	EVENT_IMAGE_CHANGED,
	EVENT_TARGETS_CHANGED,
	EVENT_WEIGHT,
	EVENT_CYCLE,
	EVENT_SPAN,
	EVENT_STALL,
	EVENT_STACK,
	EVENT_CODE,
	EVENT_RESOURCE,
	EVENT_LOOP_STEP,
};
/* Each record starts with its enum event_kind as a __u32. */

enum native_frames {
	NATIVE_NEVER,
	NATIVE_WITHOUT_PYTHON,
	NATIVE_ALWAYS,
	NATIVE_FOR_C_THREADS, /* that use a Python without any frame of its */
};

/* Why a thread leaves the CPU. Stops that the chosen view does not show need no stack walk. */
enum stop_kind {
	STOP_WAITING = 1 << 0, /* for the GIL */
	STOP_HOLDING = 1 << 1,
	STOP_OTHER = 1 << 2,
	STOP_ANY = STOP_WAITING | STOP_HOLDING | STOP_OTHER,
};

/* What a timeline gets. */
enum spans {
	SPANS_NONE,
	SPANS_ALL,
	SPANS_LONG, /* while stops are sampled, shorter cycles are summed, and shorter waits left
		       out */
};

enum scope {
	SCOPE_PIDS,
	SCOPE_CGROUP,
	SCOPE_EVERYTHING,
};

/* Read-only once loaded, so the verifier removes the code that a run does not need. */
struct settings {
	__u64 histogram_unit_ns;
	__u64 stall_ns;	    /* report GIL waits at least this long; 0 for none */
	__u64 loop_step_ns; /* the same for the steps of event loops; needs `stops` or `stall_ns` */
	__u64 wakeup_bytes; /* wake the reader once the ring holds this much */
	__u64 cgroup_id;
	__u32 pid_namespace; /* the tracer's, by inode number */
	__u32 tracer_pid;
	__u32 histograms; /* a bit for each enum histogram_kind */
	__u8 scope;
	__u8 follow;
	__u8 include_idle;
	__u8 states; /* watch the GIL, and keep totals of the four states */
	__u8 uprobes;
	__u8 profile; /* sum the weights of stacks */
	__u8 stops; /* give each stop its stack, tags and waker, and charge GIL waits to holders */
	__u8 sleep_reasons; /* keep a total for each reason to sleep */
	__u8 timeline;	    /* enum spans */
	__u8 native_frames;
	__u8 kernel_frames;
	__u8 exact;	     /* walk every stop, whatever that costs */
	__u8 unwalked_stops; /* enum stop_kind bits */
};

/* Profiles, timelines and stalls are chosen independently. This switches on what they rest on. */
static inline void settings_add_needs(struct settings *chosen)
{
	chosen->stops = chosen->profile || chosen->timeline;
	chosen->sleep_reasons |= chosen->stops || chosen->loop_step_ns;
}

/*
 * Stack ids are hashes of a stack's content, apart from these. An "image" is a __u64 that names one
 * address space: it differs between processes, across exec, and when a pid is reused.
 */
enum reserved_stack {
	STACK_NONE,	 /* no frames, or not walked */
	STACK_LOST,	 /* the ring had no room for it */
	STACK_AT_ATTACH, /* the thread has not run since tracing began: user space walked it */
	STACK_UNWALKED,	 /* over the budget: the stop has not ended yet, or was not drawn */
	STACK_RESERVED_COUNT,
};

/* Set in every id that the kernel makes. */
#define STACK_ID_BITS 7

/* Where a thread left user space. */
struct user_registers {
	__u64 ip;
	__u64 sp;
	__u64 fp;
	__u64 lr; /* arm64 only */
};
