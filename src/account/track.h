/* One thread's time as a row of pieces, each with one state and one stack. */
#pragma once

#include "account/time_bins.h"
#include "model/marker.h"
#include "model/report.h"

#define STACK_NOT_SAMPLED (STACK_LEFT_OUT - 1)

/* What was recorded of one thread, or of all: each list in order of thread and start. */
struct track {
	const struct marker *markers;
	size_t marker_count;
	const struct time_bin *folded; /* nanoseconds of the markers that were left out */
	size_t folded_count;
	const struct time_bin *samples; /* counts of timer samples */
	size_t sample_count;
};

struct piece {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t ns; /* its weight, which its length only approximates */
	uint32_t stack;
	uint16_t tags;
	uint8_t state; /* may be STATE_UNKNOWN */
};

struct track track_of_thread(const struct track *all, uint64_t thread);

/*
 * An array of struct piece, in order and within the report's window. Time that the report counts
 * and the track lacks is STATE_UNKNOWN.
 */
GArray *track_pieces(const struct track *track, const struct report *report,
		     const struct thread_report *thread);

/* Cuts the share `part` of `whole` off the front of a piece's length and weight. */
struct piece piece_cut(struct piece *piece, uint64_t part, uint64_t whole);
