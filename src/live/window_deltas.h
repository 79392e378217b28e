/* Turns the threads' running totals into the figures of one window. */
#pragma once

#include "live/registry.h"

/* Takes in a snapshot of a live thread, or its last record. */
void window_deltas_absorb(struct traced_thread *thread, const struct thread_record *record,
			  bool per_thread_histograms);

/* Adds what `now` has gained over `seen` to `sum`, and moves `seen` up. */
void window_deltas_absorb_histogram(struct histogram *sum, struct kernel_histogram *seen,
				    const struct kernel_histogram *now);

/* False for a thread that began after the window. */
bool window_deltas_is_in_window(const struct traced_thread *thread, const struct report *report);

/* Adds the process to the report, or returns NULL if no thread of it is in the window. */
struct process_report *window_deltas_report_process(struct report *report,
						    struct traced_process *process);

/* Adds the thread's share of the window to the report. */
struct thread_report *window_deltas_report_thread(const struct report *report,
						  struct process_report *process,
						  struct traced_thread *thread);

/* Moves an exited thread's unreported figures into a row that sums many. */
void window_deltas_fold(struct traced_thread *row, struct traced_thread *thread);

/* What the thread has done that no report has shown yet; sleep counts for little. */
uint64_t window_deltas_significance(const struct traced_thread *thread);
