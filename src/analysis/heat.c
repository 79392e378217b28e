#include "analysis/heat.h"

struct cell {
	uint64_t process_key;
	struct histogram waits;
};

struct heat {
	uint64_t interval_ns;
	GPtrArray *columns; /* oldest first; each a GArray with a cell for each measured process */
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

	if (heat->columns->len == HEAT_MOST_COLUMNS)
		g_ptr_array_remove_index(heat->columns, 0);
	g_ptr_array_add(heat->columns, column);
	return column;
}

void heat_add(struct heat *heat, const struct report *report)
{
	uint64_t intervals = (report->end_ns - report->start_ns) / heat->interval_ns;
	GArray *column = add_column(heat);

	for (uint64_t i = 1; i < MIN(intervals, HEAT_MOST_COLUMNS); i++)
		add_column(heat);
	for (guint i = 0; intervals < 2 && i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];
		struct cell cell = {process->key, process->histograms[HISTOGRAM_GIL_WAIT]};

		if (gil_source_is_measured(process->gil))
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
	bool known = false;

	*waits = (struct histogram){0};
	for (guint i = 0; i < column->len; i++) {
		const struct cell *cell = &g_array_index(column, struct cell, i);

		if (!process || cell->process_key == process->key) {
			histogram_add(waits, &cell->waits);
			known = true;
		}
	}
	return known;
}
