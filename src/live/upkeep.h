/* The work that tracing needs from time to time: reading the targets, snapshots and segments. */
#pragma once

#include "live/segments.h"
#include "live/snapshots.h"
#include "live/thread_names.h"

/* Starts zeroed. Each function that returns an error has reported it. */
struct upkeep {
	struct snapshots snapshots;
	struct segments segments;
	struct name_budget name_budget;
	struct python_finder *finder;
	uint64_t edge_ns; /* the end of the last segment */
};

/* Takes in the targets, and begins the first segment. `tracer->capture` must be open. */
[[nodiscard]] int upkeep_begin(struct upkeep *upkeep, struct tracer *tracer);

/* Does whatever is due, and sets `due_ns` to when it should be called again. */
[[nodiscard]] int upkeep_run(struct upkeep *upkeep, struct tracer *tracer, uint64_t *due_ns);

/* Unless this was the `last`, upkeep_begin_segment() must follow before any other call. */
[[nodiscard]] int upkeep_end_segment(struct upkeep *upkeep, struct tracer *tracer, bool last);
void upkeep_begin_segment(struct upkeep *upkeep, struct tracer *tracer);

/* Lets go of all that reads or probes the targets. It may be called again. */
void upkeep_release_targets(struct upkeep *upkeep, struct tracer *tracer);
