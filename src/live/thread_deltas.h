/* Turns a thread's running totals in the kernel into its figures for one segment. */
#pragma once

#include "live/emitter.h"
#include "live/registry.h"

/* Takes in a snapshot of a live thread, or its last record. */
void thread_deltas_absorb(struct traced_thread *thread, const struct thread_record *record);

/* Adds what `now` has gained over `seen` to `sum`, and moves `seen` up. */
void thread_deltas_absorb_histogram(struct histogram *sum, struct kernel_histogram *seen,
				    const struct kernel_histogram *now);

/*
 * Fills in the times and counts of `event`, which then count as reported. Returns by how much the
 * four states had to be corrected to equal the wall time, if that is beyond rounding.
 */
uint64_t thread_deltas_take(struct traced_thread *thread, uint64_t start_ns, uint64_t end_ns,
			    struct trace_thread *event);

/* Sends the histograms and wait lengths that have come in since the last call. */
void thread_deltas_emit_distributions(struct traced_thread *thread, struct emitter *emitter);
