#include "model/report.h"

void thread_report_free(struct thread_report *thread)
{
	g_free(thread->name);
	g_free(thread->histograms);
	g_free(thread);
}

struct histogram *thread_report_histogram(struct thread_report *thread, enum histogram_kind kind)
{
	if (!thread->histograms)
		thread->histograms = g_new0(struct histogram, HISTOGRAM_COUNT);
	return &thread->histograms[kind];
}

struct process_report *process_report_new(void)
{
	struct process_report *process = g_new0(struct process_report, 1);

	process->threads = g_ptr_array_new_with_free_func((GDestroyNotify)thread_report_free);
	process->history = g_array_new(FALSE, FALSE, sizeof(struct state_slice));
	return process;
}

void process_report_free(struct process_report *process)
{
	g_array_unref(process->history);
	g_free(process->comm);
	g_free(process->cmdline);
	g_free(process->python);
	g_ptr_array_unref(process->threads);
	g_free(process);
}

struct report *report_new(void)
{
	struct report *report = g_new0(struct report, 1);

	report->processes = g_ptr_array_new_with_free_func((GDestroyNotify)process_report_free);
	return report;
}

void report_free(struct report *report)
{
	if (!report)
		return;
	g_ptr_array_unref(report->processes);
	g_free(report);
}

bool report_has_losses(const struct report *report)
{
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		if (report->losses[loss])
			return true;
	return false;
}

const char *activity_name(enum activity activity)
{
	static const char *const names[ACTIVITY_COUNT] = {
		[RUNNING_PYTHON] = "python", [RUNNING_NATIVE] = "native",
		[RUNNING_GC] = "gc",	     [RUNNING_KERNEL] = "kernel",
		[SLEEP_LOCK] = "lock",	     [SLEEP_NETWORK] = "network",
		[SLEEP_DISK] = "disk",	     [SLEEP_PIPE] = "pipe",
		[SLEEP_TIMER] = "timer",     [SLEEP_CHILD] = "child",
		[SLEEP_POLL] = "poll",	     [SLEEP_STOPPED] = "stopped",
		[SLEEP_OTHER] = "other",
	};

	return names[activity];
}

void histogram_add(struct histogram *sum, const struct histogram *part)
{
	sum->count += part->count;
	sum->total_ns += part->total_ns;
	for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
		sum->buckets[i] += part->buckets[i];
}
