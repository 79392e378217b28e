/* Updates the state of `top` from each window and each key. */
#include "screen/dashboard.h"

#include <curses.h>

#include "model/sums.h"
#include "report/names.h"
#include "screen/state.h"

#define KEY_ESCAPE 27
#define KEY_CONTROL_L 12
#define FAR (1 << 24)
#define LOOP_PANE_REFRESHES 30

static void scene_clear(void *pointer)
{
	struct scene *scene = pointer;

	diagnosis_free(scene->diagnosis);
	window_clear(&scene->window);
	heat_free(scene->heat);
}

static void scene_release(struct scene *scene)
{
	g_rc_box_release_full(scene, scene_clear);
}

struct dashboard *dashboard_new(const struct dashboard_source *source)
{
	struct dashboard *dashboard = g_new0(struct dashboard, 1);

	dashboard->source = *source;
	dashboard->heat = heat_new(source->interval_ns);
	dashboard->totals = report_new();
	dashboard->listing = g_array_new(FALSE, FALSE, sizeof(struct listing_line));
	dashboard->selected = -1;
	return dashboard;
}

static void clear_rankings(struct dashboard *dashboard)
{
	for (int ranking = 0; ranking < RANKING_COUNT; ranking++)
		g_clear_pointer(&dashboard->rankings[ranking], g_array_unref);
}

void dashboard_free(struct dashboard *dashboard)
{
	clear_rankings(dashboard);
	g_clear_pointer(&dashboard->latest, scene_release);
	g_clear_pointer(&dashboard->shown, scene_release);
	heat_free(dashboard->heat);
	report_free(dashboard->totals);
	g_array_unref(dashboard->listing);
	g_free(dashboard->stack_heading);
	g_strfreev(dashboard->stack_text);
	g_free(dashboard);
}

static bool is_selected(const struct selection *selection, const struct listing_line *line)
{
	return selection->any && selection->process_key == line->process->key &&
	       selection->is_process == line->is_process &&
	       selection->thread_key == line->figures.key;
}

static void sort(struct dashboard *dashboard)
{
	if (!dashboard->shown)
		return;
	g_array_unref(dashboard->listing);
	dashboard->options.shown_key = dashboard->selection.thread_key;
	dashboard->listing = listing_new(dashboard->shown->diagnosis, &dashboard->options);
	dashboard->selected = -1;
	for (int i = 0; i < (int)dashboard->listing->len; i++)
		if (is_selected(&dashboard->selection, dashboard_line(dashboard, i)))
			dashboard->selected = i;
}

/* Ranks the scene shown, unless that is done for the selected line's process. */
static void rank(struct dashboard *dashboard)
{
	const struct listing_line *line = dashboard_line(dashboard, dashboard->selected);
	const struct process_report *only = line ? line->process : nullptr;

	if (!dashboard->shown || (dashboard->rankings[0] && only == dashboard->ranked_process))
		return;
	clear_rankings(dashboard);
	dashboard->ranked_process = only;
	for (int ranking = 0; ranking < RANKING_COUNT; ranking++)
		dashboard->rankings[ranking] =
			rankings_new(dashboard->shown->diagnosis, ranking, only);
}

static void select_line(struct dashboard *dashboard, int index)
{
	const struct listing_line *line;

	dashboard->selected = MIN(MAX(index, 0), (int)dashboard->listing->len - 1);
	line = dashboard_line(dashboard, dashboard->selected);
	if (line)
		dashboard->selection = (struct selection){true, line->is_process,
							  line->process->key, line->figures.key};
}

static void read_stack(struct dashboard *dashboard)
{
	const struct dashboard_source *source = &dashboard->source;
	const struct listing_line *line = dashboard_line(dashboard, dashboard->selected);
	GPtrArray *text = g_ptr_array_new();
	uint32_t stack = EMPTY_STACK;

	if (!line || line->figures.exited) {
		g_ptr_array_add(text, g_strdup("The thread has exited."));
	} else {
		stack = source->thread_stack(source->context, line->figures.key);
		if (stack == EMPTY_STACK)
			g_ptr_array_add(text, g_strdup("No Python frames could be read."));
	}
	for (; stack != EMPTY_STACK; stack = stack_parent(source->stacks, stack))
		g_ptr_array_add(text, names_frame(stack_frame(source->stacks, stack)));
	g_ptr_array_add(text, nullptr);
	g_strfreev(dashboard->stack_text);
	dashboard->stack_text = (char **)g_ptr_array_free(text, FALSE);
}

/* On a process, or with nothing selected, takes the first thread below. */
static void open_stack(struct dashboard *dashboard)
{
	const struct listing_line *line;
	g_autofree char *name = nullptr;

	select_line(dashboard, MAX(dashboard->selected, 0));
	line = dashboard_line(dashboard, dashboard->selected);
	if (!line)
		return;
	select_line(dashboard, dashboard->selected + line->is_process);
	line = dashboard_line(dashboard, dashboard->selected);
	name = names_thread(&line->figures);
	g_free(dashboard->stack_heading);
	dashboard->stack_heading =
		g_strdup_printf("STACK NOW, INNERMOST FIRST: %d %s", line->figures.tid, name);
	dashboard->page = PAGE_STACK;
	dashboard->first_text_line = 0;
	read_stack(dashboard);
}

static void show_latest(struct dashboard *dashboard)
{
	if (dashboard->paused || !dashboard->latest)
		return;
	clear_rankings(dashboard);
	g_clear_pointer(&dashboard->shown, scene_release);
	dashboard->shown = g_rc_box_acquire(dashboard->latest);
	sort(dashboard);
	rank(dashboard);
	if (dashboard->shown->window.profile->loop_stalls->len)
		dashboard->loop_pane_refreshes = LOOP_PANE_REFRESHES;
	else if (dashboard->loop_pane_refreshes)
		dashboard->loop_pane_refreshes--;
	if (dashboard->page == PAGE_STACK)
		read_stack(dashboard);
}

void dashboard_add(struct dashboard *dashboard, struct window window)
{
	heat_add(dashboard->heat, window.report);
	sums_add_losses(dashboard->totals->losses, window.report->losses);
	g_clear_pointer(&dashboard->latest, scene_release);
	dashboard->latest = g_rc_box_new(struct scene);
	*dashboard->latest =
		(struct scene){window, diagnosis_new(window.profile, dashboard->source.apps),
			       heat_copy(dashboard->heat)};
	show_latest(dashboard);
}

static int lines_to_move(const struct dashboard *dashboard, int key)
{
	switch (key) {
	case KEY_DOWN:
	case 'j':
		return 1;
	case KEY_UP:
	case 'k':
		return -1;
	case KEY_NPAGE:
		return dashboard->page_lines;
	case KEY_PPAGE:
		return -dashboard->page_lines;
	case KEY_END:
	case 'G':
		return FAR;
	case KEY_HOME:
	case 'g':
		return -FAR;
	default:
		return 0;
	}
}

static void move_by(struct dashboard *dashboard, int lines)
{
	if (lines && dashboard->page == PAGE_OVERVIEW)
		select_line(dashboard, dashboard->selected + lines);
	else
		dashboard->first_text_line = CLAMP(dashboard->first_text_line + lines, 0, FAR);
}

static void go_back(struct dashboard *dashboard)
{
	if (dashboard->page == PAGE_OVERVIEW) {
		dashboard->selection.any = false;
		dashboard->selected = -1;
	}
	dashboard->page = PAGE_OVERVIEW;
}

/* From the overview through each ranking, and back. */
static void zoom_next(struct dashboard *dashboard)
{
	int next = dashboard->page == PAGE_RANKING ? (int)dashboard->zoomed + 1
						   : !dashboard->loop_pane_refreshes;

	dashboard->page = next < RANKING_COUNT ? PAGE_RANKING : PAGE_OVERVIEW;
	dashboard->zoomed = next % RANKING_COUNT;
	dashboard->first_text_line = 0;
}

bool dashboard_press(struct dashboard *dashboard, int key)
{
	switch (key) {
	case 'q':
	case 'Q':
		return false;
	case 's':
	case 'S':
		dashboard->options.order =
			(dashboard->options.order + (key == 's' ? 1 : ORDER_COUNT - 1)) %
			ORDER_COUNT;
		sort(dashboard);
		break;
	case 'r':
		dashboard->options.reversed = !dashboard->options.reversed;
		sort(dashboard);
		break;
	case 'i':
		dashboard->options.every_thread = !dashboard->options.every_thread;
		sort(dashboard);
		break;
	case '\t':
		zoom_next(dashboard);
		break;
	case 'p':
	case ' ':
		dashboard->paused = !dashboard->paused;
		show_latest(dashboard);
		break;
	case '\n':
	case KEY_ENTER:
		(dashboard->page == PAGE_OVERVIEW ? open_stack : go_back)(dashboard);
		break;
	case '?':
	case 'h':
	case KEY_F(1):
		dashboard->page = dashboard->page == PAGE_HELP ? PAGE_OVERVIEW : PAGE_HELP;
		dashboard->first_text_line = 0;
		break;
	case KEY_ESCAPE:
		go_back(dashboard);
		break;
	case KEY_CONTROL_L:
		clearok(curscr, TRUE);
		break;
	default:
		move_by(dashboard, lines_to_move(dashboard, key));
	}
	rank(dashboard);
	return true;
}
