/* Draws on a curses screen that goes nowhere, and reads it back. */
#include "reports.h"

#include <curses.h>

#include "screen/canvas.h"
#include "screen/dashboard.h"

struct fixture {
	struct stack_table *stacks;
	struct dashboard *dashboard;
	FILE *nowhere;
	SCREEN *screen;
	GString *text;
};

static uint32_t call(struct stack_table *stacks, uint32_t parent, const char *function,
		     const char *file, int line)
{
	return stack_push(stacks, parent,
			  &(struct frame){.kind = FRAME_PYTHON,
					  .function = function,
					  .file = file,
					  .line = line,
					  .first_line = 1});
}

static uint32_t deep_stack(void *stacks, uint64_t thread_key)
{
	uint32_t stack = EMPTY_STACK;

	for (int depth = 1; depth <= 100; depth++)
		stack = call(stacks, stack, "recurse", "a.py", depth);
	return stack;
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = g_new0(struct fixture, 1);

	fixture->stacks = stack_table_new();
	fixture->dashboard = dashboard_new(&(struct dashboard_source){
		NS_PER_SECOND, fixture->stacks, deep_stack, fixture->stacks});
	fixture->nowhere = fopen("/dev/null", "r+");
	fixture->screen = newterm("xterm", fixture->nowhere, fixture->nowhere);
	fixture->text = g_string_new(NULL);
	canvas_start();
	return resizeterm(24, 80);
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	endwin();
	delscreen(fixture->screen);
	fclose(fixture->nowhere);
	dashboard_free(fixture->dashboard);
	stack_table_free(fixture->stacks);
	g_string_free(fixture->text, TRUE);
	g_free(fixture);
	return 0;
}

static const char *after(struct fixture *fixture, const char *keys)
{
	for (; *keys; keys++)
		assert_true(dashboard_press(fixture->dashboard, *keys));
	dashboard_draw(fixture->dashboard);
	g_string_truncate(fixture->text, 0);
	for (int y = 0; y < LINES; y++) {
		for (int x = 0; x < COLS; x++)
			g_string_append_c(fixture->text, (char)(mvinch(y, x) & A_CHARTEXT));
		g_string_append_c(fixture->text, '\n');
	}
	return fixture->text->str;
}

static void blame(struct profile *profile, const struct thread_report *thread, uint32_t stack,
		  uint32_t tags, uint64_t ms)
{
	struct profile_row row = {.process = profile->report->processes->pdata[0],
				  .thread = thread,
				  .stack = stack,
				  .tags = tags,
				  .ns = ms * NS_PER_MS};

	g_array_append_val(profile->rows[VIEW_GIL_BLAME], row);
}

/* A hog, a waiter with `waits` waits of 5 ms, and idle threads. */
static void feed(struct fixture *fixture, uint64_t seconds, uint64_t waits, int idle)
{
	struct stack_table *stacks = fixture->stacks;
	struct report *report = make_report(seconds * NS_PER_SECOND);
	struct process_report *process = make_process(report, 10, GIL_SCHEDULER);
	struct thread_report *hog = make_thread(process, 11, "hog");
	struct thread_report *waiter = make_thread(process, 12, "waiter");
	struct profile *profile = profile_new(report, stacks);
	uint32_t load = call(stacks, EMPTY_STACK, "load", "a.py", 8);

	spend(hog, STATE_ON_CPU, 900 * NS_PER_MS);
	spend(hog, STATE_RUN_QUEUE, 100 * NS_PER_MS);
	spend(waiter, STATE_GIL_WAIT, 500 * NS_PER_MS);
	spend(waiter, STATE_SLEEP, 500 * NS_PER_MS);
	process->histograms[HISTOGRAM_GIL_WAIT].buckets[12] = waiter->gil_waits = waits;
	for (int i = 0; i < idle; i++)
		spend(make_thread(process, 100 + i, "idle\033[2J"), STATE_SLEEP, NS_PER_SECOND);
	blame(profile, hog, call(stacks, EMPTY_STACK, "load", "a.py", 7), 0, 100);
	blame(profile, hog, call(stacks, load, "decode", "/usr/lib/python3.11/json.py", 3), IN_GC,
	      300);
	blame(profile, NULL, stack_push_label(stacks, EMPTY_STACK, LABEL_GIL_FREE), 0, 100);
	report->losses[LOSS_THREAD_EXITS] += 2;
	dashboard_add(fixture->dashboard, report, NULL, profile);
	profile_free(profile);
}

static void figures_blame_and_losses_are_shown(void **state)
{
	const char *text;

	feed(*state, 1, 5, 0);
	feed(*state, 3, 5, 0);
	feed(*state, 1, 100, 0);
	text = after(*state, "");
	assert_contains(text, "11 hog             ##################rr  90%   0%  10%    0%");
	assert_contains(text,
			"12 waiter          GGGGGGGGGG..........   0%  50%   0%   50%    100");
	assert_contains(text, "80.0%  400ms load (a.py:8) in decode [gc]");
	assert_contains(text, "20.0%  100ms [GIL free]");
	assert_contains(text, " .   O\n");
	assert_contains(text, "  ??? \n");
	assert_contains(text, "Lost since the start: 6 thread exits");
}

static void an_unmeasured_gil_is_not_shown_as_zero(void **state)
{
	struct fixture *fixture = *state;
	struct report *report = make_report(NS_PER_SECOND);
	struct profile *profile = profile_new(report, fixture->stacks);

	spend(make_thread(make_process(report, 1, GIL_DISABLED), 1, "main"), STATE_ON_CPU, 1);
	dashboard_add(fixture->dashboard, report, NULL, profile);
	profile_free(profile);
	assert_contains(after(fixture, ""), "100%    -   0%    0%      -      -\n");
	assert_contains(after(fixture, ""), "Not measured: this free-threaded");
}

static void a_pause_keeps_the_scene_and_loses_no_history(void **state)
{
	feed(*state, 1, 1, 0);
	after(*state, "p");
	feed(*state, 1, 10, 0);
	feed(*state, 1, 1000, 0);
	assert_contains(after(*state, "s"), "   .\n");
	assert_contains(after(*state, "p"), " .o@\n");
}

static void the_selection_follows_its_thread(void **state)
{
	feed(*state, 1, 1, 5000);
	assert_contains(after(*state, "jj"), ">     11 hog");
	assert_contains(after(*state, "r"), ">     11 hog");
	assert_contains(after(*state, ""), "5003 of 5003");
	assert_contains(after(*state, "gj\n"), "recurse (a.py:100)");
	assert_contains(after(*state, "G"), "recurse (a.py:1)");
	feed(*state, 1, 1, 0);
	assert_contains(after(*state, ""), "The thread has exited.");
}

static void every_page_fits_every_size(void **state)
{
	assert_contains(after(*state, "jG\nsrpp"), "Collecting"); /* now the waiter is last */
	for (int i = 0; i < 600; i++)
		feed(*state, 1, i, 20);
	for (int height = 1; height < 45; height += 1 + height / 20) {
		for (int width = 1; width < 700; width += 1 + width / 2) {
			const char *text;

			resizeterm(height, width);
			after(*state, "G\n");
			after(*state, "?G");
			text = after(*state, "\033");
			if (height >= 5 && width >= 10)
				assert_contains(text, ">     12 ");
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(figures_blame_and_losses_are_shown, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(an_unmeasured_gil_is_not_shown_as_zero, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_pause_keeps_the_scene_and_loses_no_history,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(the_selection_follows_its_thread, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(every_page_fits_every_size, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
