#include "analysis/heat.h"

#include "analysis/tally.h"
#include "model/sums.h"

/* With these, a heat map takes at most 16 MiB. Further processes count only in the total. */
#define MAX_CELLS_PER_COLUMN 256
#define MAX_COUNT UINT16_MAX
/* A process whose GIL was unwatched for this much of its thread time has no known count. */
#define UNKNOWN_GAP_PERCENT 10

#define ALL_PROCESSES UINT64_MAX

struct cell {
	uint64_t process_key;
	uint16_t counts[HISTOGRAM_BUCKETS];
};

struct heat {
	uint64_t interval_ns;
	GPtrArray *columns; /* oldest first; each a GArray of cells, the total first; empty if
			       unknown */
};

struct heat *heat_new(uint64_t interval_ns)
{
	struct heat *heat = g_new(struct heat, 1);

	heat->interval_ns = interval_ns;
	heat->columns = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	return heat;
}

struct heat *heat_copy(const struct heat *heat)
{
	struct heat *copy = heat_new(heat->interval_ns);

	for (guint i = 0; i < heat->columns->len; i++)
		g_ptr_array_add(copy->columns, g_array_ref(heat->columns->pdata[i]));
	return copy;
}

void heat_free(struct heat *heat)
{
	g_ptr_array_unref(heat->columns);
	g_free(heat);
}

static GArray *add_column(struct heat *heat)
{
	GArray *column = g_array_new(FALSE, FALSE, sizeof(struct cell));

	if (heat->columns->len == HEAT_MAX_COLUMNS)
		g_ptr_array_remove_index(heat->columns, 0);
	g_ptr_array_add(heat->columns, column);
	return column;
}

static bool is_known(const struct process_report *process)
{
	struct thread_report sum = {};

	sums_add_threads(&sum, process->threads);
	return gil_source_is_measured(process->gil) &&
	       !(sum.counters[COUNTER_GIL_GAP_NS] &&
		 reaches(sum.counters[COUNTER_GIL_GAP_NS], UNKNOWN_GAP_PERCENT, sum.wall_ns));
}

static void add_waits(struct cell *cell, const struct process_report *process)
{
	const uint64_t *counts = process->histograms[HISTOGRAM_GIL_WAIT].buckets;

	for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
		cell->counts[i] = MIN(cell->counts[i] + counts[i], MAX_COUNT);
}

void heat_add(struct heat *heat, const struct report *report)
{
	uint64_t intervals = (report->end_ns - report->start_ns) / heat->interval_ns;
	GArray *column = add_column(heat);

	for (uint64_t i = 1; i < MIN(intervals, HEAT_MAX_COLUMNS); i++)
		add_column(heat);
	for (guint i = 0; intervals < 2 && i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];
		struct cell cell = {.process_key = process->key};

		if (!is_known(process))
			continue;
		if (!column->len)
			g_array_append_vals(column, &(struct cell){.process_key = ALL_PROCESSES},
					    1);
		add_waits(&g_array_index(column, struct cell, 0), process);
		add_waits(&cell, process);
		if (!process->exited && column->len < MAX_CELLS_PER_COLUMN)
			g_array_append_val(column, cell);
	}
}

unsigned heat_column_count(const struct heat *heat)
{
	return heat->columns->len;
}

bool heat_column(const struct heat *heat, unsigned age, const struct process_report *process,
		 struct histogram *waits)
{
	const GArray *column = heat->columns->pdata[heat->columns->len - 1 - age];

	*waits = (struct histogram){};
	for (guint i = 0; i < column->len; i++) {
		const struct cell *cell = &g_array_index(column, struct cell, i);

		if (cell->process_key != (process ? process->key : ALL_PROCESSES))
			continue;
		for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
			waits->buckets[bucket] = cell->counts[bucket];
		return true;
	}
	return false;
}
