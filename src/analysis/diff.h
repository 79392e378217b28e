/* What changed between two runs. A rate is in thread-seconds per second traced. */
#pragma once

#include "analysis/diagnosis.h"
#include "analysis/flame_set.h"

enum run {
	BEFORE,
	AFTER,
	RUN_COUNT,
};

/* One function's time in one state or one kind of sleep, with that of the library code that it
 * called. */
struct function_change {
	const struct frame *frame; /* without a line; nullptr for time whose code is not known */
	enum thread_state state;
	enum activity reason; /* of a sleep; ACTIVITY_UNKNOWN in the other states */
	bool idle;	      /* most of it was waiting for work */
	double rate[RUN_COUNT];
	double error; /* a change of up to this much could be chance */
};

/* In the order in which they are shown. */
enum finding_status {
	STATUS_CAME,
	STATUS_WENT,
	STATUS_GREW,
	STATUS_SHRANK,
	STATUS_UNKNOWN, /* the other run could not have shown it */
	STATUS_STAYED,
	STATUS_COUNT,
};

struct finding_change {
	enum finding_status status;
	const struct finding *finding[RUN_COUNT]; /* the costliest of its problem, or nullptr */
	double rate[RUN_COUNT];
};

/* Borrows both diagnoses. */
struct diff {
	const struct diagnosis *runs[RUN_COUNT];
	GArray *findings;  /* struct finding_change, by status and then by size */
	GArray *functions; /* struct function_change, largest first */
	double tone_rate[RUN_COUNT][TONE_COUNT];
	double sleep_rate[RUN_COUNT][ACTIVITY_COUNT]; /* the parts of the STATE_SLEEP tone */
	double most_working; /* the greater of the two rates of all but idle time */
	bool gil_unwatched;  /* in either run, so that GIL waits cannot be compared */

	/* The stacks of both runs, without lines and with the paths of AFTER. */
	struct stack_table *stacks;
	struct origins *origins;
	uint32_t *stack_ids[RUN_COUNT]; /* by the run's own stack */
	GHashTable *moved_files;
};

/* Both runs must have lasted some time. `apps` is as for origins_new(). */
struct diff *diff_new(const struct diagnosis *before, const struct diagnosis *after,
		      const char *const *apps);
void diff_free(struct diff *diff);

/* Adds a view of both runs, in nanoseconds per second, with the enum run as owner. */
void diff_add_view(const struct diff *diff, struct flame_graph *graph, enum view view);

/* Of the time that the run's threads were runnable, how much they queued for a CPU. */
double diff_queued_share(const struct diff *diff, enum run run);

/* The run that queued much more, and not by its own limits or threads; RUN_COUNT if neither. */
enum run diff_busier_run(const struct diff *diff);

bool diff_is_within_error(const struct function_change *change);

/* As in the JSON, such as "went". */
const char *diff_status_name(enum finding_status status);

static inline const struct finding_change *diff_finding(const struct diff *diff, unsigned index)
{
	return &g_array_index(diff->findings, struct finding_change, index);
}

static inline const struct function_change *diff_function(const struct diff *diff, unsigned index)
{
	return &g_array_index(diff->functions, struct function_change, index);
}

static inline const struct finding *diff_latest(const struct finding_change *change)
{
	return change->finding[AFTER] ?: change->finding[BEFORE];
}
