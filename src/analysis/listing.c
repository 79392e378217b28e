#include "analysis/listing.h"

#include "base/compare.h"
#include "model/sums.h"

/* Shares are compared in whole percents, so that near-equal lines do not swap at each refresh. */
#define STEPS 100

struct sorting {
	enum listing_order order;
	bool reversed;
	uint64_t window_ns;
};

const char *listing_order_name(enum listing_order order)
{
	static const char *const names[ORDER_COUNT] = {
		"busy", "GIL wait", "CPU", "run queue", "longest wait", "name", "id",
	};

	return names[order];
}

static uint64_t magnitude(const struct thread_report *figures, const struct sorting *sorting)
{
	uint64_t ns, step_ns = MAX(sorting->window_ns / STEPS, 1);

	switch (sorting->order) {
	case ORDER_BUSY:
		ns = figures->wall_ns - figures->state_ns[STATE_SLEEP];
		break;
	case ORDER_GIL_WAIT:
		ns = figures->state_ns[STATE_GIL_WAIT];
		break;
	case ORDER_ON_CPU:
		ns = figures->state_ns[STATE_ON_CPU];
		break;
	case ORDER_RUN_QUEUE:
		ns = figures->state_ns[STATE_RUN_QUEUE];
		break;
	case ORDER_LONGEST_WAIT:
		return figures->gil_wait_max_ns;
	default:
		return 0;
	}
	return (ns + step_ns / 2) / step_ns + (ns != 0);
}

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct thread_report *a = &((const struct listing_line *)left)->figures;
	const struct thread_report *b = &((const struct listing_line *)right)->figures;
	const struct sorting *sorting = context;
	int order = sorting->order == ORDER_NAME
			    ? strverscmp(a->name ?: "", b->name ?: "")
			    : COMPARE(magnitude(b, sorting), magnitude(a, sorting));

	order = order ?: COMPARE(a->tid, b->tid);
	return sorting->reversed ? -order : order;
}

static GArray *lines_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct listing_line));
}

static void add_threads(GArray *listing, const struct process_report *process,
			struct sorting *sorting)
{
	g_autoptr(GArray) threads = lines_new();

	for (guint i = 0; i < process->threads->len; i++) {
		const struct thread_report *thread = process->threads->pdata[i];
		struct listing_line line = {process, false, *thread};

		g_array_append_val(threads, line);
	}
	g_array_sort_with_data(threads, compare_lines, sorting);
	g_array_append_vals(listing, threads->data, threads->len);
}

GArray *listing_new(const struct report *report, enum listing_order order, bool reversed)
{
	struct sorting sorting = {order, reversed, report->end_ns - report->start_ns};
	g_autoptr(GArray) processes = lines_new();
	GArray *listing = lines_new();

	for (guint i = 0; i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];
		struct listing_line line = {
			process, true, {.tid = process->pid, .name = process->comm}};

		sums_add_threads(&line.figures, process->threads);
		g_array_append_val(processes, line);
	}
	g_array_sort_with_data(processes, compare_lines, &sorting);
	for (guint i = 0; i < processes->len; i++) {
		const struct listing_line *line = &g_array_index(processes, struct listing_line, i);

		g_array_append_vals(listing, line, 1);
		add_threads(listing, line->process, &sorting);
	}
	return listing;
}
