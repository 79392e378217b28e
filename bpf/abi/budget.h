/* What walks of stacks have cost lately, and which stops are therefore sampled. */
#pragma once

#include "abi/types.h"

#define BUDGET_READS_PER_MS 48ULL
/* A burst may spend this much more before any stop is sampled. */
#define BUDGET_BURST_READS (5000 * BUDGET_READS_PER_MS)

/* The hook that runs in a thread as it gets the CPU back. Without one, every stop is walked. */
enum resume_hook {
	RESUME_NONE,
	RESUME_SCHEDULE, /* fexit/schedule, which misses preemption inside the kernel */
	RESUME_ALWAYS,	 /* sched_exit_tp, from Linux 6.16 */
};

struct walk_budget {
	/* Read at every switch, so kept apart from what every walk writes. */
	__u32 threshold_ns; /* shorter stops are sampled; 0 while every stop is walked */
	__u32 resume_hook;
	__u64 padding[7];

	__u64 period_start_ns;
	__u64 spent; /* in this period */
	__u64 debt;
	__u32 highest_threshold_ns; /* since user space last cleared it */
	__u32 end_padding[9];
} __attribute__((aligned(64)));
