/* The lists of code that `top` shows, named and judged as `why` does. */
#pragma once

#include "analysis/diagnosis.h"

enum ranking {
	RANKING_LOOPS, /* steps that blocked an event loop */
	RANKING_WAITS, /* sleeps by cause, less the waiting for work */
	RANKING_HOT,   /* time on a CPU */
	RANKING_GIL,   /* the waiting that GIL holders caused; adds up to the gil-blame view */
	RANKING_COUNT,
};

/* One function's time, summed over processes. Borrows from the diagnosis. */
struct ranked {
	struct spending
		spending;   /* has no rows; its culprit has no thread if none earned the time */
	enum label label;   /* stands in for a missing frame, as LABEL_GIL_FREE does */
	unsigned processes; /* if several, spending.process is the heaviest thread's */
	uint32_t tags;	    /* those that held for most of the time */
	const struct frame
		*releaser; /* of a contended lock, the code that mostly had it; or nullptr */
	uint64_t steps;	   /* of a loop */
};

/* struct ranked, costliest first, of one process or of all (nullptr). */
GArray *rankings_new(const struct diagnosis *diagnosis, enum ranking ranking,
		     const struct process_report *only);
