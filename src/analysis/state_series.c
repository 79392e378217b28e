#include "analysis/state_series.h"

#include <math.h>

/* A slice's time is spread evenly over the steps that it overlaps. */
static void add_slice(struct state_series *series, const struct report *report,
		      const struct state_slice *slice)
{
	uint64_t start_ns = CLAMP(slice->start_ns, report->start_ns, report->end_ns);
	uint64_t end_ns = CLAMP(slice->end_ns, start_ns, report->end_ns);
	double from = (double)(start_ns - report->start_ns) / series->step_ns;
	double to = (double)(end_ns - report->start_ns) / series->step_ns;

	series->slice_ns = MAX(series->slice_ns, end_ns - start_ns);
	for (unsigned step = (unsigned)from; from < to && step < to && step < SERIES_STEPS;
	     step++) {
		double overlap = fmin(to, step + 1) - fmax(from, step);

		for (int state = 0; state < STATE_COUNT; state++)
			series->threads[state][step] += overlap * (double)slice->state_ns[state] /
							(double)(end_ns - start_ns);
	}
}

void state_series_compute(struct state_series *series, const struct report *report,
			  const struct process_report *process)
{
	*series = (struct state_series){};
	if (report->end_ns <= report->start_ns)
		return;
	series->step_ns = (double)(report->end_ns - report->start_ns) / SERIES_STEPS;
	for (unsigned i = 0; i < report->processes->len; i++) {
		const struct process_report *each = report->processes->pdata[i];

		for (unsigned j = 0; (!process || each == process) && j < each->history->len; j++)
			add_slice(series, report,
				  &g_array_index(each->history, struct state_slice, j));
	}
}
