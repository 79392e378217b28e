/* One thread's time as a row of pieces, each with one state and one stack. */
#pragma once

#include "account/piece.h"
#include "account/time_bins.h"
#include "model/marker.h"
#include "model/profile.h"

struct track_row {
	uint64_t thread;
	const struct profile_row *row;
};

/* What was recorded of one thread, or of all: each list in order of thread, and then of start. */
struct track {
	const struct marker *markers;
	size_t marker_count;
	const struct time_bin *sums; /* nanoseconds of the spans that are not markers */
	size_t sum_count;
	const struct time_bin *samples; /* counts of timer samples, and of sampled stops */
	size_t sample_count;
	const struct track_row *rows; /* of the wall view */
	size_t row_count;
	const struct stack_table *stacks;
};

struct track track_of_thread(const struct track *all, uint64_t thread);

/*
 * An array of struct piece, in order and within the report's window. Time that the report counts
 * and the track lacks is STATE_UNKNOWN.
 */
GArray *track_pieces(const struct track *track, const struct report *report,
		     const struct thread_report *thread);
