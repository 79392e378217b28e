/*
 * One thing that was observed on one thread: the timeline's input. Spans arrive when they end,
 * in order for each thread and kind. Time that no CPU span covers was lost, and is a gap.
 */
#pragma once

#include <stdint.h>

#include "abi/states.h"

struct span {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t thread; /* a thread_report's key */
	uint64_t gil;	 /* tells GILs apart, on the three GIL kinds */

	/*
	 * On the two CPU kinds and SPAN_SUMMED, what the span adds to the thread's totals. This can
	 * differ from its length by microseconds, since the CPU clock starts before the switch.
	 */
	uint64_t state_ns[STATE_COUNT];

	uint64_t probed_since_ns; /* on SPAN_GIL_HOLD: holds before this may have gone unseen */

	uint32_t stack; /* EMPTY_STACK if there is none */
	uint32_t tags;
	int32_t syscall;	/* on SPAN_OFF_CPU; negative outside a system call */
	int32_t peer_tid;	/* the waker or creator; 0 for an interrupt, or if unknown */
	enum activity activity; /* on SPAN_OFF_CPU and SPAN_SAMPLE */
	enum span_kind kind;
	uint32_t peer_stack; /* on SPAN_OFF_CPU, the waker's */

	/* Open at the end of its segment. It counts only if no later segment has it whole. */
	bool unfinished;
};
