/* A line for each process and thread: its stacked bar, and its figures. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/pauses.h"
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

/* A bar shows the four states, with sleep in four parts. */
enum part {
	PART_HELD_UP = STATE_SLEEP, /* asleep in the middle of its work */
	PART_IDLE,
	PART_STOPPED,
	PART_UNWATCHED, /* asleep, or else waiting for a GIL that was not watched */
	PART_COUNT,
};

static const struct {
	const char *name;
	const char *glyphs[2]; /* in ASCII, and in Unicode */
	enum style style;
} parts[PART_COUNT] = {
	[STATE_ON_CPU] = {"on CPU", {"#", "█"}, STYLE_ON_CPU},
	[STATE_GIL_WAIT] = {"GIL wait", {"G", "▒"}, STYLE_GIL_WAIT},
	[STATE_RUN_QUEUE] = {"run queue", {"r", "≡"}, STYLE_RUN_QUEUE},
	[PART_HELD_UP] = {"held up", {"~", "~"}, STYLE_PLAIN},
	[PART_IDLE] = {"idle", {".", "·"}, STYLE_SLEEP},
	[PART_STOPPED] = {"stopped", {"T", "T"}, STYLE_WARNING},
	[PART_UNWATCHED] = {"unknown", {"?", "?"}, STYLE_WARNING},
};

static uint64_t part_ns(const struct listing_line *line, int part)
{
	const struct thread_report *figures = &line->figures;
	uint64_t sleep_ns = figures->state_ns[STATE_SLEEP];
	uint64_t stopped_ns = MIN(figures->counters[sleep_counter(SLEEP_STOPPED)], sleep_ns);
	uint64_t unwatched_ns = MIN(figures->counters[COUNTER_GIL_GAP_NS], sleep_ns - stopped_ns);
	uint64_t known_ns = sleep_ns - stopped_ns - unwatched_ns;
	uint64_t idle_ns = MIN(figures->wall_ns - line->working_ns, known_ns);

	if (part < PART_HELD_UP)
		return figures->state_ns[part];
	if (part <= PART_IDLE)
		return part == PART_IDLE ? idle_ns : known_ns - idle_ns;
	return part == PART_STOPPED ? stopped_ns : unwatched_ns;
}

/* Whether the part would change a figure, which is in whole percents. */
static bool has_part(const struct listing_line *line, int part)
{
	return part_ns(line, part) && part_ns(line, part) >= line->figures.wall_ns / 100;
}

void pane_state_legend(struct pen *pen, const GArray *listing)
{
	for (int part = 0; part < PART_COUNT; part++) {
		bool shown = part <= PART_IDLE;

		for (guint i = 0; !shown && i < listing->len; i++)
			shown = has_part(&g_array_index(listing, struct listing_line, i), part);
		if (!shown)
			continue;
		pen_print(pen, parts[part].style, " %s", parts[part].glyphs[canvas_is_unicode()]);
		pen_print(pen, STYLE_PLAIN, " %s ", parts[part].name);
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
	struct widths widths = {};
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
	if (column != STATE_ON_CPU && column != STATE_RUN_QUEUE && has_part(line, PART_UNWATCHED))
		return (struct figure){"?"};
	if (column < STATE_COUNT)
		return percent(part_ns(line, column) +
				       (column == STATE_SLEEP ? part_ns(line, PART_IDLE) : 0),
			       figures->wall_ns);
	if (column == COLUMN_WAITS)
		return text_count(figures->gil_waits);
	return lengths[column - COLUMN_P50] ? text_duration(lengths[column - COLUMN_P50]) : unknown;
}

/* Rounds each edge and not each length, so that the bar is always full. */
static void draw_bar(struct pen *pen, const struct listing_line *line, int width)
{
	const struct thread_report *figures = &line->figures;
	uint64_t sum_ns = 0;
	int drawn = 0;

	for (int part = 0; figures->wall_ns && part < PART_COUNT; part++) {
		sum_ns += part_ns(line, part);
		for (; drawn + 0.5 < width * (double)sum_ns / (double)figures->wall_ns; drawn++)
			pen_print(pen, parts[part].style, "%s",
				  parts[part].glyphs[canvas_is_unicode()]);
	}
	pen_fit(pen, STYLE_PLAIN, width - drawn, "");
}

static char *thread_name(const struct listing_line *line)
{
	const struct thread_report *thread = &line->figures;
	g_autofree char *name =
		line->idle_threads ? listing_name_stem(thread->name) : names_thread(thread);

	if (line->idle_threads)
		return g_strconcat(name, g_strcmp0(name, thread->name) ? "*" : "", nullptr);
	if (thread->folded)
		return g_strdup_printf("(%" PRIu64 " exited)", thread->folded);
	return g_strconcat(name, thread->exited ? " (exited)" : "", nullptr);
}

static void draw_thread(struct pen *pen, const struct listing_line *line,
			const struct widths *widths, enum style style)
{
	g_autofree char *name = thread_name(line);

	pen_fit(pen, style, ID_WIDTH + widths->name - pen->x, name);
	pen->x++;
	if (line->figures.blocked.deadlock && !line->figures.exited)
		pen_fit(pen, STYLE_WARNING, widths->bar, "DEADLOCKED");
	else
		draw_bar(pen, line, widths->bar);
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
	if (has_part(line, PART_STOPPED))
		pen_print(pen, STYLE_WARNING, "stopped for %s, ",
			  text_duration(pauses_stopped_ns(process)).text);
	if (has_part(line, PART_UNWATCHED))
		pen_print(pen, style, "GIL not watched throughout");
	else if (gil_source_is_measured(process->gil))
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

	if (line->idle_threads)
		pen_print(&pen, style, "%c%*u idle ", selected ? '>' : ' ', ID_WIDTH - 7,
			  line->idle_threads);
	else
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
