/* The heat map: time runs to the right, and longer waits are higher. */
#include "base/text.h"
#include "screen/panes.h"

#define LABEL_WIDTH 9
#define SHADES 5

/* Row r, counting up from 0, starts at bucket `first + (r - 1) * step`. The ends are open. */
static const struct scale {
	int rows;
	int first;
	int step;
} scales[] = {{10, 4, 2}, {6, 6, 3}, {4, 8, 4}}, *const coarsest = &scales[2];

static const struct scale *scale_for(int height)
{
	const struct scale *scale = scales;

	while (scale != coarsest && scale->rows + 1 > height)
		scale++;
	return scale;
}

int pane_heat_height(int room)
{
	return room > coarsest->rows ? scale_for(room)->rows + 1 : 0;
}

static int row_start(const struct scale *scale, int row)
{
	if (row == scale->rows)
		return HISTOGRAM_BUCKETS;
	return row ? scale->first + (row - 1) * scale->step : 0;
}

/* One shade for each power of ten, so that a single long wait shows beside thousands of short. */
static const char *shade(uint64_t count)
{
	static const char *const shades[][SHADES] = {{" ", ".", "o", "O", "@"},
						     {" ", "░", "▒", "▓", "█"}};
	int digits = 0;

	for (; count && digits < SHADES - 1; count /= 10)
		digits++;
	return shades[canvas_is_unicode()][digits];
}

/* Under a millisecond, about a switch interval, and far more than one. */
static enum style row_style(uint64_t start_ns)
{
	if (start_ns < NS_PER_MS)
		return STYLE_ON_CPU;
	return start_ns < 30 * NS_PER_MS ? STYLE_RUN_QUEUE : STYLE_GIL_WAIT;
}

static void draw_column(struct pen bottom, const struct scale *scale, uint64_t unit_ns,
			const struct histogram *waits)
{
	for (int row = 0; row < scale->rows; row++) {
		uint64_t count = 0;

		for (int bucket = row_start(scale, row); bucket < row_start(scale, row + 1);
		     bucket++)
			count += waits->buckets[bucket];
		pen_print(&(struct pen){bottom.y - row, bottom.x},
			  row_style(unit_ns << row_start(scale, row)), "%s", shade(count));
	}
}

void pane_heat(struct area area, const struct report *report, const struct heat *heat,
	       uint64_t interval_ns, const struct process_report *only)
{
	const struct scale *scale = scale_for(area.height);
	struct pen pen = pane_heading(area, "GIL WAITS BY LENGTH", report, only);
	int width = MIN(canvas_width() - LABEL_WIDTH, (int)heat_column_count(heat));
	int bottom = area.top + scale->rows;
	g_autofree char *legend =
		g_strdup_printf("%s 1+ %s 10+ %s 100+ %s 1000+ in %s ", shade(1), shade(10),
				shade(100), shade(1000), text_duration(interval_ns).text);

	/* Reverse video would turn the shades inside out. */
	pen_pad(&pen, STYLE_HEADING, canvas_width() - text_width(legend) - 1);
	pen_finish(&pen, STYLE_PLAIN, legend);
	if (pane_explain_no_gil(area, report, only))
		return;
	for (int row = 0; row < scale->rows; row++) {
		uint64_t edge_ns = report->settings.histogram_unit_ns
				   << row_start(scale, MAX(row, 1));
		g_autofree char *label = g_strconcat(row ? "" : "<", text_duration(edge_ns).text,
						     row ? "+" : "", nullptr);

		pen_print(&(struct pen){bottom - row, 0}, STYLE_FAINT, "%*s%s", LABEL_WIDTH - 1,
			  label, canvas_is_unicode() ? "│" : "|");
	}
	for (int age = 0; age < width; age++) {
		struct pen column = {bottom, canvas_width() - 1 - age};
		struct histogram waits;

		if (heat_column(heat, age, only, &waits))
			draw_column(column, scale, report->settings.histogram_unit_ns, &waits);
		else
			pen_print(&column, STYLE_FAINT, "?");
	}
}
