/* Shares the screen's lines among the panes. On a small screen, the threads are the last to go. */
#include <curses.h>

#include "base/text.h"
#include "report/hist_text.h"
#include "report/why_words.h"
#include "screen/dashboard.h"
#include "screen/state.h"

#define MIN_THREAD_LINES 5 /* each of these counts its heading */
#define MIN_RANKING_LINES 2
#define USUAL_RANKING_LINES 3

static char *const help[] = {
	"Up Down j k     select a line; with several processes, the lower panes follow",
	"PgUp PgDn g G   move by a page, or to either end",
	"Enter           show the selected thread's Python stack, without pausing it",
	"Tab             give the whole screen to each list of functions in turn",
	"i               list idle threads one by one, or on shared lines again",
	"Esc             go back, or select nothing",
	"s S r           sort by the next or the previous key; reverse the order",
	"p Space         pause the screen; tracing goes on",
	"? h             this help",
	"q Ctrl-C        quit",
	"",
	"CPU GIL RUNQ SLEEP  shares of the thread's time in the last interval: running,",
	"                    waiting for the GIL, waiting for a CPU, and blocked",
	"held up, idle       the two parts of sleep: amid its work, and waiting for work",
	"WAITS P50 P99 MAX   the GIL waits that ended in it, and their lengths",
	"-                   not measured, or no wait to measure",
	"?                   unknown, since the GIL was not watched for part of the time",
	"",
	"The lists of functions are of the last interval, with time summed over threads:",
	"steps that blocked an event loop; sleeps, less the waiting for work; time on a",
	"CPU; and the waiting that each holder of the GIL caused. Most of a [blocked] or",
	"[no CPU] hold was spent asleep or preempted, and most of [gc] in collecting.",
	"In the heat map each column is an interval, newest on the right, and denser",
	"cells hold more waits. A ? marks an interval that is unknown.",
	nullptr,
};

static void draw_headline(const struct dashboard *dashboard)
{
	struct pen pen = {0, 0};
	g_autofree char *headline =
		dashboard->shown ? why_words_headline(dashboard->shown->diagnosis) : nullptr;

	if (dashboard->paused)
		pen_print(&pen, STYLE_WARNING, " PAUSED");
	pen.x++;
	pen_fit(&pen, STYLE_STRONG, canvas_width() - pen.x, headline ?: "Collecting...");
}

static void draw_legend(const struct dashboard *dashboard, int y)
{
	g_autofree char *order =
		g_strdup_printf("sort: %s%s ", listing_order_name(dashboard->options.order),
				dashboard->options.reversed ? ", reversed" : "");
	struct pen pen = {y, 0};

	pane_state_legend(&pen, dashboard->listing);
	pen_finish(&pen, STYLE_PLAIN, order);
}

static void draw_keys(const struct dashboard *dashboard, int y)
{
	static const struct key {
		const char *name;
		const char *action;
	} overview[] = {{"q", "quit"},
			{"?", "help"},
			{"s", "sort"},
			{"j k", "select"},
			{"Enter", "stack"},
			{"Tab", "zoom"},
			{0}},
	  text[] = {{"q", "quit"},     {"Esc", "back"},	     {"p", "pause"},
		    {"j k", "scroll"}, {"Tab", "next list"}, {0}};
	bool is_overview = dashboard->page == PAGE_OVERVIEW;
	int count = (int)dashboard->listing->len, first = dashboard->first_line;
	g_autofree char *position = g_strdup_printf(
		"%d-%d of %d ", first + 1, MIN(first + dashboard->page_lines, count), count);
	struct pen pen = {y, 0};

	for (const struct key *key = is_overview ? overview : text; key->name; key++) {
		pen_print(&pen, STYLE_STRONG, " %s", key->name);
		pen_print(&pen, STYLE_FAINT, " %s ", key->action);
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

static bool is_shown(const struct dashboard *dashboard, enum ranking ranking)
{
	return ranking != RANKING_LOOPS || dashboard->loop_pane_refreshes;
}

/* Deals the lines in turn to the rankings that have entries left. Returns the unused ones. */
static int share_lines(const struct dashboard *dashboard, int lines, int heights[RANKING_COUNT])
{
	static const enum ranking by_worth[] = {RANKING_LOOPS, RANKING_WAITS, RANKING_GIL,
						RANKING_HOT};

	for (int i = 0; i < RANKING_COUNT && lines >= MIN_RANKING_LINES; i++) {
		if (!is_shown(dashboard, by_worth[i]))
			continue;
		heights[by_worth[i]] = MIN_RANKING_LINES;
		lines -= MIN_RANKING_LINES;
	}
	for (int before = 0; lines > 0 && lines != before;) {
		before = lines;
		for (int i = 0; i < RANKING_COUNT && lines > 0; i++) {
			int *height = &heights[by_worth[i]];

			if (*height && *height <= (int)dashboard->rankings[by_worth[i]]->len) {
				++*height;
				lines--;
			}
		}
	}
	return lines;
}

static void draw_overview(struct dashboard *dashboard, struct area area)
{
	const struct scene *scene = dashboard->shown;
	const struct process_report *only = dashboard->ranked_process;
	int ranking_lines =
		(RANKING_COUNT - !is_shown(dashboard, RANKING_LOOPS)) * USUAL_RANKING_LINES;
	int heat_lines = pane_heat_height(
		MIN(area.height / 4, area.height - MIN_THREAD_LINES - ranking_lines));
	int heights[RANKING_COUNT] = {}, unused;

	if (heat_lines)
		pane_heat(take_bottom(&area, heat_lines), scene->window.report, scene->heat,
			  dashboard->source.interval_ns, only);
	ranking_lines =
		MIN(MAX(ranking_lines, area.height / 2), MAX(area.height - MIN_THREAD_LINES, 0));
	/* Spare lines go in fours, or each thread that comes and goes would move the panes. */
	ranking_lines +=
		MAX(area.height - ranking_lines - (int)dashboard->listing->len - 1, 0) & ~3;
	unused = share_lines(dashboard, ranking_lines, heights);
	/*
	 * Unused lines stay at the bottom unless threads need them, so that headings do not move.
	 */
	if ((int)dashboard->listing->len < area.height - ranking_lines)
		take_bottom(&area, unused);
	for (int ranking = RANKING_COUNT; ranking--;)
		if (heights[ranking])
			pane_ranking(take_bottom(&area, heights[ranking]), scene->window.report,
				     ranking, dashboard->rankings[ranking], only, 0);
	draw_threads(dashboard, area);
}

static void draw_ranking(struct dashboard *dashboard, struct area area)
{
	dashboard->page_lines = MAX(area.height - 1, 1);
	dashboard->first_text_line =
		pane_ranking(area, dashboard->shown->window.report, dashboard->zoomed,
			     dashboard->rankings[dashboard->zoomed], dashboard->ranked_process,
			     dashboard->first_text_line);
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
	else if (body.height > 0 && dashboard->shown && dashboard->page == PAGE_RANKING)
		draw_ranking(dashboard, body);
	else if (body.height > 0 && dashboard->shown)
		draw_overview(dashboard, body);
	if (roomy)
		draw_keys(dashboard, LINES - 1);
	refresh();
}
