/* Keeps each process's four states over time, in bounded memory, by widening the slices. */
#pragma once

#include "account/tally.h"

/* Adds a thread's part of the segment that began at `start_ns`. */
void history_add(struct process_report *process, uint64_t start_ns,
		 const uint64_t state_ns[STATE_COUNT]);

/* Adds one process's history to that of the row that sums it. Call it between segments. */
void history_merge(const struct tally *tally, GArray *sum, const GArray *part);

/* Ends the slices of the segment that began at `start_ns`. */
void history_end_segment(struct tally *tally, uint64_t start_ns, uint64_t end_ns);
