/* What a finished timeline has kept, from which the pieces of each thread are laid out. */
#pragma once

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
	const struct time_bin *sums; /* time of the spans that are not markers */
	size_t sum_count;
	const struct time_bin *samples; /* counts of timer samples, and of sampled stops */
	size_t sample_count;
	const struct track_row *rows; /* of the wall view */
	size_t row_count;
	const struct stack_table *stacks;
};
