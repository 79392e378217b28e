/* A line for each process and thread: its stacked bar, and its figures. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "report/gil_source.h"
#include "report/names.h"
#include "screen/panes.h"

#define ID_WIDTH 9 /* with the selection's mark */
#define MAX_NAME_WIDTH 40

/* The first are those of enum thread_state. */
enum column {
	COLUMN_WAITS = STATE_COUNT,
	COLUMN_P50,
	COLUMN_P99,
	COLUMN_MAX,
	COLUMN_COUNT,
};

static const struct {
	const char *title;
	int width;
} columns[COLUMN_COUNT] = {
	{"CPU", 5},   {"GIL", 5}, {"RUNQ", 5}, {"SLEEP", 6},
	{"WAITS", 7}, {"P50", 7}, {"P99", 7},  {"MAX", 7},
};

struct widths {
	int name;
	int bar;
	bool shown[COLUMN_COUNT];
};

static const char *state_glyph(int state)
{
	static const char *const glyphs[][STATE_COUNT] = {{"#", "G", "r", "."},
							  {"█", "▒", "≡", "·"}};

	return glyphs[canvas_is_unicode()][state];
}

void pane_state_legend(struct pen *pen)
{
	static const char *const names[STATE_COUNT] = {"on CPU", "GIL wait", "run queue", "sleep"};

	for (int state = 0; state < STATE_COUNT; state++) {
		pen_print(pen, state, " %s", state_glyph(state));
		pen_print(pen, STYLE_PLAIN, " %s ", names[state]);
	}
}

static struct widths choose_widths(void)
{
	/* Most useful first, each with the room that it must leave for the name and the bar. */
	static const struct {
		int column;
		int leaves;
	} wishes[COLUMN_COUNT] = {
		{STATE_GIL_WAIT, 0}, {STATE_ON_CPU, 12}, {STATE_RUN_QUEUE, 28}, {STATE_SLEEP, 28},
		{COLUMN_MAX, 34},    {COLUMN_WAITS, 34}, {COLUMN_P99, 48},	{COLUMN_P50, 48},
	};
	struct widths widths = {0};
	int room = canvas_width() - ID_WIDTH - 1;

	for (int i = 0; i < COLUMN_COUNT; i++) {
		int column = wishes[i].column;

		if (room - columns[column].width < wishes[i].leaves)
			break;
		widths.shown[column] = true;
		room -= columns[column].width;
	}
	widths.name = MIN(room * 4 / 9, MAX_NAME_WIDTH);
	widths.bar = room - widths.name;
	return widths;
}

static struct figure percent(uint64_t part, uint64_t whole)
{
	struct figure figure = {"-"};
	double share = whole ? 100.0 * (double)part / (double)whole : 0;

	if (part && share < 1)
		return (struct figure){"<1%"};
	if (whole)
		snprintf(figure.text, sizeof(figure.text), "%.0f%%", share);
	return figure;
}

static struct figure cell(const struct listing_line *line, int column)
{
	const struct thread_report *figures = &line->figures;
	const uint64_t lengths[] = {figures->gil_wait_p50_ns, figures->gil_wait_p99_ns,
				    figures->gil_wait_max_ns};
	const struct figure unknown = {"-"};

	if ((column == STATE_GIL_WAIT || column >= STATE_COUNT) &&
	    !gil_source_is_measured(line->process->gil))
		return unknown;
	if (column < STATE_COUNT)
		return percent(figures->state_ns[column], figures->wall_ns);
	if (column == COLUMN_WAITS)
		return text_count(figures->gil_waits);
	return lengths[column - COLUMN_P50] ? text_duration(lengths[column - COLUMN_P50]) : unknown;
}

/* Rounds each edge and not each length, so that the bar is always full. */
static void draw_bar(struct pen *pen, const struct thread_report *figures, int width)
{
	uint64_t sum_ns = 0;
	int drawn = 0;

	for (int state = 0; figures->wall_ns && state < STATE_COUNT; state++) {
		sum_ns += figures->state_ns[state];
		for (; drawn + 0.5 < width * (double)sum_ns / (double)figures->wall_ns; drawn++)
			pen_print(pen, state, "%s", state_glyph(state));
	}
	pen_fit(pen, STYLE_PLAIN, width - drawn, "");
}

static char *thread_name(const struct thread_report *thread)
{
	g_autofree char *name = names_thread(thread);

	if (thread->folded)
		return g_strdup_printf("(%" PRIu64 " exited)", thread->folded);
	return g_strconcat(name, thread->exited ? " (exited)" : "", NULL);
}

static void draw_thread(struct pen *pen, const struct listing_line *line,
			const struct widths *widths, enum style style)
{
	g_autofree char *name = thread_name(&line->figures);

	pen_fit(pen, style, widths->name, name);
	pen->x++;
	draw_bar(pen, &line->figures, widths->bar);
	for (int column = 0; column < COLUMN_COUNT; column++)
		if (widths->shown[column])
			pen_print(pen, style, "%*s", columns[column].width,
				  cell(line, column).text);
}

static void draw_process(struct pen *pen, const struct listing_line *line, enum style style)
{
	const struct process_report *process = line->process;

	pen_print(pen, style, "%s%s: ", process->comm ?: "", process->exited ? " (exited)" : "");
	if (process->python)
		pen_print(pen, style, "Python %s, ", process->python);
	pen_print(pen, style, "%" PRIu64 " thread%s, ", line->figures.folded,
		  text_plural(line->figures.folded));
	if (gil_source_is_measured(process->gil))
		pen_print(pen, style, "%s of GIL wait",
			  text_duration(line->figures.state_ns[STATE_GIL_WAIT]).text);
	else
		pen_print(pen, style, "%s%s", process->python ? "GIL " : "",
			  process->gil == GIL_NOT_PYTHON ? "not Python"
							 : gil_source_name(process->gil));
}

static void draw_line(int y, const struct listing_line *line, const struct widths *widths,
		      bool selected)
{
	enum style style = selected ? STYLE_HEADING : line->is_process ? STYLE_STRONG : STYLE_PLAIN;
	struct pen pen = {y, 0};

	pen_print(&pen, style, "%c%7.0d ", selected ? '>' : ' ', line->figures.tid);
	if (line->is_process)
		draw_process(&pen, line, style);
	else
		draw_thread(&pen, line, widths, style);
}

void pane_threads(struct area area, const GArray *listing, int first, int selected)
{
	struct widths widths = choose_widths();
	struct pen pen = {area.top, 0};

	pen_print(&pen, STYLE_HEADING, "%*s", ID_WIDTH, "ID ");
	pen_print(&pen, STYLE_HEADING, "%-*.*s", widths.name + 1, MAX(widths.name, 0), "THREAD");
	pen_print(&pen, STYLE_HEADING, "%-*.*s", widths.bar, MAX(widths.bar, 0), "STATES");
	for (int column = 0; column < COLUMN_COUNT; column++)
		if (widths.shown[column])
			pen_print(&pen, STYLE_HEADING, "%*s", columns[column].width,
				  columns[column].title);
	for (int i = first; i < MIN((int)listing->len, first + area.height - 1); i++)
		draw_line(area.top + 1 + i - first, &g_array_index(listing, struct listing_line, i),
			  &widths, i == selected);
}
