/* Gives stacks to threads that ran too briefly for the timer to sample them. */
#pragma once

#include "account/tally.h"

/*
 * A thread that lives for one request is usually too short to be sampled. Each such thread borrows
 * a sample from the short threads that the same code started, under LABEL_POOLED. `threads` holds
 * the struct thread_tally of one process.
 */
void sample_pooling_apply(const GPtrArray *threads, struct stack_table *stacks,
			  uint64_t sample_period_ns);

/* The same for a thread none of whose short stops was drawn. Call it before short_stops_fit(). */
void sample_pooling_lend_stops(const GPtrArray *threads, struct stack_table *stacks,
			       uint64_t exact_stop_ns);
