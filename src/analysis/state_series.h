/* How many threads were in each state over a window, in steps of equal length. */
#pragma once

#include "model/report.h"

#define SERIES_STEPS 120

struct state_series {
	uint64_t slice_ns; /* the longest measurement behind it; 0 if there is no history */
	double step_ns;
	double threads[STATE_COUNT][SERIES_STEPS]; /* the mean over each step */
};

/* Of one process, or of all if it is nullptr. */
void state_series_compute(struct state_series *series, const struct report *report,
			  const struct process_report *process);
