/* Sends cycles to the timeline, or sums the short ones so that they cost no record each. */
#pragma once

#include "core/thread.h"

/* A sum is sent once it spans this many thresholds, even if none of its stops was drawn. */
#define SUMMED_THRESHOLDS 4

/* Returns whether the cycle went into `summed`, which the thread's next record carries. */
static __always_inline bool timeline_sum_cycle(const struct thread *thread,
					       const struct cycle *cycle,
					       struct summed_cycles *summed)
{
	__u64 threshold_ns = thread->draw.threshold_ns;
	__u64 since_ns = summed->since_ns ?: cycle->out_ns;

	if (settings.timeline != SPANS_LONG || draw_has_weight(&thread->draw) ||
	    cycle->end_ns - cycle->in_ns >= threshold_ns ||
	    cycle->end_ns - since_ns >= SUMMED_THRESHOLDS * threshold_ns)
		return false;
	summed->since_ns = since_ns;
	for (int state = 0; state < STATE_COUNT; state++)
		summed->state_ns[state] += cycle->state_ns[state];
	return true;
}

static __always_inline void timeline_send_cycle(struct cycle *cycle)
{
	send(cycle, sizeof(*cycle), LOSS_EVENTS);
	if (settings.timeline == SPANS_LONG)
		cycle->summed = (struct summed_cycles){};
}
