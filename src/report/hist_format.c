#include "report/hist_format.h"

#include "model/sums.h"

bool hist_format_has_known_waits(const struct process_report *process)
{
	struct thread_report sum = {};

	sums_add_threads(&sum, process->threads);
	return gil_source_is_measured(process->gil) && hist_gil_wait_is_known(&sum);
}

bool hist_format_is_measured(const struct report *report, enum histogram_kind kind)
{
	if (kind != HISTOGRAM_GIL_WAIT && kind != HISTOGRAM_GIL_HOLD)
		return true;
	for (guint i = 0; i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];

		if (kind == HISTOGRAM_GIL_HOLD ? process->gil == GIL_UPROBES
					       : hist_format_has_known_waits(process))
			return true;
	}
	return false;
}

static void visit_sum(const struct report *report, enum histogram_kind kind, hist_section_fn *visit,
		      void *context)
{
	struct histogram sum = report->idle[kind];
	bool measured = hist_format_is_measured(report, kind);

	for (guint i = 0; i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];

		histogram_add(&sum, &process->histograms[kind]);
	}
	visit(&(struct hist_section){kind, -1, -1, nullptr, measured ? &sum : nullptr}, context);
}

static void visit_unless_empty(struct hist_section section, hist_section_fn *visit, void *context)
{
	if (section.histogram->count)
		visit(&section, context);
}

void hist_format_visit(const struct hist_format *format, const struct report *report,
		       enum histogram_kind kind, hist_section_fn *visit, void *context)
{
	struct hist_section idle = {kind, 0, format->per_thread ? 0 : -1, "idle",
				    &report->idle[kind]};

	if (!(format->per_process || format->per_thread) ||
	    !hist_format_is_measured(report, kind)) {
		visit_sum(report, kind, visit, context);
		return;
	}
	visit_unless_empty(idle, visit, context);
	for (guint i = 0; i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];
		struct hist_section section = {kind, process->pid, -1, process->comm,
					       &process->histograms[kind]};

		if (!format->per_thread) {
			visit_unless_empty(section, visit, context);
			continue;
		}
		for (guint j = 0; j < process->threads->len; j++) {
			const struct thread_report *thread = process->threads->pdata[j];

			if (!thread->histograms)
				continue;
			section.tid = thread->tid;
			section.name = thread->name;
			section.histogram = &thread->histograms[kind];
			visit_unless_empty(section, visit, context);
		}
	}
}
