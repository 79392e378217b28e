/* What `hist` was asked to show, and the histograms that this selects from a report. */
#pragma once

#include "model/report.h"

struct hist_format {
	unsigned histograms; /* a bit for each enum histogram_kind */
	bool table;
	bool timestamp;
	bool per_process;
	bool per_thread; /* wins over per_process, as in cpudist */
	bool extension;
};

struct hist_section {
	enum histogram_kind kind;
	int pid;			   /* negative if summed over processes */
	int tid;			   /* negative if summed over threads */
	const char *name;		   /* of that process or thread */
	const struct histogram *histogram; /* nullptr if not measured */
};

typedef void hist_section_fn(const struct hist_section *section, void *context);

/* Visits the sum, measured or not, or else each process or thread that has entries. */
void hist_format_visit(const struct hist_format *format, const struct report *report,
		       enum histogram_kind kind, hist_section_fn *visit, void *context);

/* Whether any process of the report was measured for this kind. */
bool hist_format_is_measured(const struct report *report, enum histogram_kind kind);

/* Whether the process's GIL was measured, and hist_gil_wait_is_known() holds for its sum. */
bool hist_format_has_known_waits(const struct process_report *process);

/* Of a thread or a sum of threads: false if it shows no waiting, but some may have been missed. */
static inline bool hist_gil_wait_is_known(const struct thread_report *thread)
{
	return thread->state_ns[STATE_GIL_WAIT] || !thread->counters[COUNTER_GIL_GAP_NS];
}

/* The first value of a bucket, in the report's units. */
static inline uint64_t hist_bucket_low(int bucket)
{
	return bucket ? 1ULL << bucket : 0;
}
