/* Shares the screen's lines among the panes. On a small screen, the threads are the last to go. */
#include <curses.h>
#include <stdlib.h>

#include "base/text.h"
#include "report/hist_text.h"
#include "report/thread_table.h"
#include "screen/state.h"

#define MIN_THREAD_LINES 5 /* each of these counts its heading */
#define MIN_BLOCKER_LINES 3

static char *const help[] = {
	"Up Down j k     select a line; with several processes, the lower panes follow",
	"PgUp PgDn g G   move by a page, or to either end",
	"Enter           show the selected thread's Python stack, without pausing it",
	"Esc             go back, or select nothing",
	"s S r           sort by the next or the previous key; reverse the order",
	"p Space         pause the screen; tracing goes on",
	"? h             this help",
	"q Ctrl-C        quit",
	"",
	"CPU GIL RUNQ SLEEP  shares of the thread's time in the last interval: running,",
	"                    waiting for the GIL, waiting for a CPU, and blocked",
	"WAITS P50 P99 MAX   the GIL waits that ended in it, and their lengths",
	"-                   not measured, or no wait to measure",
	"",
	"The middle pane names the code that held the GIL while others waited, with the",
	"waiting it caused, summed over waiters. Most of a [blocked] or [no CPU] hold",
	"was spent asleep or preempted, and most of a [gc] hold in collecting garbage.",
	"In the heat map each column is an interval, newest on the right, and denser",
	"cells hold more waits. A ? marks an interval that is unknown.",
	NULL,
};

static void draw_headline(const struct dashboard *dashboard)
{
	struct pen pen = {0, 0};
	char *headline = NULL;
	size_t size;
	FILE *out = dashboard->shown ? open_memstream(&headline, &size) : NULL;

	if (out) {
		thread_table_write_headline(out, dashboard->shown->report);
		fclose(out);
	}
	if (dashboard->paused)
		pen_print(&pen, STYLE_WARNING, " PAUSED");
	pen_print(&pen, STYLE_STRONG, " %s", headline ? g_strchomp(headline) : "Collecting...");
	free(headline);
}

static void draw_legend(const struct dashboard *dashboard, int y)
{
	g_autofree char *order =
		g_strdup_printf("sort: %s%s ", listing_order_name(dashboard->order),
				dashboard->reversed ? ", reversed" : "");
	struct pen pen = {y, 0};

	pane_state_legend(&pen);
	pen_finish(&pen, STYLE_PLAIN, order);
}

static void draw_keys(const struct dashboard *dashboard, int y)
{
	static const char *const overview[] = {"q",	"quit",	 "?",	  "help", "s",
					       "sort",	"p",	 "pause", "j k",  "select",
					       "Enter", "stack", NULL};
	static const char *const text[] = {"q",	    "quit", "Esc",    "back", "p",
					   "pause", "j k",  "scroll", NULL};
	bool is_overview = dashboard->page == PAGE_OVERVIEW;
	int count = (int)dashboard->listing->len, first = dashboard->first_line;
	g_autofree char *position = g_strdup_printf(
		"%d-%d of %d ", first + 1, MIN(first + dashboard->page_lines, count), count);
	struct pen pen = {y, 0};

	for (const char *const *key = is_overview ? overview : text; *key; key += 2) {
		pen_print(&pen, STYLE_STRONG, " %s", key[0]);
		pen_print(&pen, STYLE_FAINT, " %s ", key[1]);
	}
	if (is_overview && count > dashboard->page_lines)
		pen_finish(&pen, STYLE_PLAIN, position);
}

static void draw_threads(struct dashboard *dashboard, struct area area)
{
	int room = MAX(area.height - 1, 1), selected = dashboard->selected;
	int first = MIN(dashboard->first_line, (int)dashboard->listing->len - room);

	first = selected < 0 ? 0 : CLAMP(first, selected - room + 1, selected);
	dashboard->first_line = MAX(first, 0);
	dashboard->page_lines = room;
	pane_threads(area, dashboard->listing, dashboard->first_line, selected);
}

static struct area take_bottom(struct area *area, int height)
{
	area->height -= height;
	return (struct area){area->top + area->height, height};
}

static void draw_overview(struct dashboard *dashboard, struct area area)
{
	const struct scene *scene = dashboard->shown;
	const struct listing_line *line = dashboard_line(dashboard, dashboard->selected);
	const struct process_report *only = line ? line->process : NULL;
	int heat_lines = pane_heat_height(
		MIN(area.height * 3 / 8, area.height - MIN_THREAD_LINES - MIN_BLOCKER_LINES));
	int blocker_lines = MAX(area.height / 5, MIN_BLOCKER_LINES);

	if (heat_lines)
		pane_heat(take_bottom(&area, heat_lines), scene->report, scene->heat,
			  dashboard->source.interval_ns, only);
	/* Spare lines go in fours, or each thread that comes and goes would move the panes. */
	blocker_lines +=
		MAX(area.height - blocker_lines - (int)dashboard->listing->len - 1, 0) & ~3;
	if (area.height >= MIN_THREAD_LINES + MIN_BLOCKER_LINES)
		pane_blockers(take_bottom(&area, blocker_lines), scene->report, scene->blockers,
			      only);
	draw_threads(dashboard, area);
}

static void draw_text(struct dashboard *dashboard, struct area area, const char *heading,
		      char *const *text)
{
	dashboard->page_lines = MAX(area.height - 1, 1);
	dashboard->first_text_line = pane_text(area, heading, text, dashboard->first_text_line);
}

static void draw_stack(struct dashboard *dashboard, struct area area)
{
	int selected = dashboard->selected;

	if (selected >= 0 && area.height >= MIN_THREAD_LINES) {
		pane_threads((struct area){area.top, 2}, dashboard->listing, selected, -1);
		area = take_bottom(&area, area.height - 2);
	}
	draw_text(dashboard, area, dashboard->stack_heading, dashboard->stack_text);
}

void dashboard_draw(struct dashboard *dashboard)
{
	g_autofree char *losses = hist_text_losses(dashboard->totals);
	bool roomy = LINES > MIN_THREAD_LINES + 3;
	struct area body = {0, LINES};

	erase();
	draw_headline(dashboard);
	if (roomy)
		draw_legend(dashboard, 1);
	body = take_bottom(&body, LINES - 1 - roomy);
	body.height -= roomy;
	if (losses && body.height > 0)
		pen_print(&(struct pen){take_bottom(&body, 1).top, 0}, STYLE_WARNING,
			  " Lost since the start: %s", losses);
	if (body.height > 0 && dashboard->page == PAGE_HELP)
		draw_text(dashboard, body, "HELP", help);
	else if (body.height > 0 && dashboard->page == PAGE_STACK)
		draw_stack(dashboard, body);
	else if (body.height > 0 && dashboard->shown)
		draw_overview(dashboard, body);
	if (roomy)
		draw_keys(dashboard, LINES - 1);
	refresh();
}
