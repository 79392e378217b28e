/* Draws on a curses screen that goes nowhere, and reads it back. */
#include "profiles.h"

#include <curses.h>

#include "screen/canvas.h"
#include "screen/dashboard.h"

#define PARKED "_worker@std/concurrent/futures/thread.py"

struct fixture {
	struct stack_table *stacks; /* of the stack page */
	struct dashboard *dashboard;
	FILE *nowhere;
	SCREEN *screen;
	GString *text;
};

static uint32_t deep_stack(void *stacks, uint64_t thread_key)
{
	uint32_t stack = EMPTY_STACK;

	for (int depth = 1; depth <= 100; depth++)
		stack = stack_push(
			stacks, stack,
			&(struct frame){.function = "recurse", .file = "a.py", .line = depth});
	return stack;
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = g_new0(struct fixture, 1);

	fixture->stacks = stack_table_new();
	fixture->dashboard = dashboard_new(&(struct dashboard_source){
		NS_PER_SECOND, fixture->stacks, deep_stack, fixture->stacks, nullptr});
	fixture->nowhere = fopen("/dev/null", "r+");
	fixture->screen = newterm("xterm", fixture->nowhere, fixture->nowhere);
	fixture->text = g_string_new(nullptr);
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

static struct case_file *begin_window(uint64_t seconds)
{
	struct case_file *file;

	open_case((void **)&file);
	file->report->end_ns = file->report->start_ns + seconds * NS_PER_SECOND;
	return file;
}

static void end_window(struct fixture *fixture, struct case_file *file)
{
	dashboard_add(fixture->dashboard, (struct window){.report = file->report,
							  .profile = file->profile,
							  .stacks = file->stacks});
	g_free(file);
}

/* A hog, a waiter with `waits` waits of 5 ms, and idle threads. */
static void feed(struct fixture *fixture, uint64_t seconds, uint64_t waits, int idle)
{
	struct case_file *file = begin_window(seconds);
	struct thread_report *hog = make_thread(file->process, 11, "hog");
	struct thread_report *waiter = make_thread(file->process, 12, "waiter");

	runs(file, hog, stack_of(file, "load@a.py:7"), 0, 900);
	spend(hog, STATE_RUN_QUEUE, 100 * MS);
	spend(waiter, STATE_GIL_WAIT, 500 * MS);
	sleeps(file, waiter, PARKED " _WorkItem.run@std/concurrent/futures/thread.py query@a.py:3",
	       SLEEP_NETWORK, 250)
		->resource = "10.0.0.5:5432";
	sleeps(file, waiter, PARKED, SLEEP_LOCK, 250);
	file->process->histograms[HISTOGRAM_GIL_WAIT].buckets[12] = waiter->gil_waits = waits;
	for (int i = 0; i < idle; i++) {
		g_autofree char *name = g_strdup_printf("\033[2J-%d", i);

		sleeps(file, make_thread(file->process, 1000 + i, name), PARKED, SLEEP_LOCK, 1000);
	}
	add(file, VIEW_GIL_BLAME, hog, stack_of(file, "load@a.py:7"), 0, 100);
	add(file, VIEW_GIL_BLAME, hog, stack_of(file, "load@a.py:8 decode@std/json.py"), IN_GC,
	    300);
	add(file, VIEW_GIL_BLAME, nullptr,
	    stack_push_label(file->stacks, EMPTY_STACK, LABEL_GIL_FREE), 0, 100);
	file->report->losses[LOSS_THREAD_EXITS] += 2;
	end_window(fixture, file);
}

static void figures_rankings_and_losses_are_shown(void **state)
{
	const char *text;

	feed(*state, 1, 5, 0);
	feed(*state, 3, 5, 0);
	feed(*state, 1, 100, 0);
	text = after(*state, "");
	assert_contains(text, "11 hog             ##################rr  90%   0%  10%    0%");
	assert_contains(text,
			"12 waiter          GGGGGGGGGG~~~~~.....   0%  50%   0%   50%    100");
	assert_contains(text, "100.0%  250ms waiting on 10.0.0.5:5432: query (a.py:3)");
	assert_contains(text, "100.0%  900ms load (a.py:7)");
	assert_contains(text, "80.0%  400ms load (a.py:8) in decode [gc]");
	assert_contains(text, "20.0%  100ms [GIL free]");
	assert_contains(text, " .   O\n");
	assert_contains(text, "  ??? \n");
	assert_contains(text, "Lost since the start: 6 thread exits");
	assert_null(strstr(text, "EVENT LOOP"));
}

static void an_unmeasured_gil_is_not_shown_as_zero(void **state)
{
	struct case_file *file = begin_window(1);

	file->process->gil = GIL_DISABLED;
	spend(add_thread(file, "main"), STATE_ON_CPU, 1);
	end_window(*state, file);
	assert_contains(after(*state, ""), "100%    -   0%    0%      -      -\n");
	assert_contains(after(*state, ""), "Not measured: this free-threaded");
}

static void unwatched_stopped_and_sampled_time_is_said_to_be_that(void **state)
{
	struct case_file *file = begin_window(1);
	struct thread_report *unwatched = add_thread(file, "unwatched");
	const char *text;

	sleeps(file, unwatched, PARKED, SLEEP_LOCK, 1000);
	file->report->losses[LOSS_GIL_GAP_NS] = unwatched->counters[COUNTER_GIL_GAP_NS] = 500 * MS;
	sleeps(file, add_thread(file, "traced"), "work", SLEEP_STOPPED, 1000);
	file->report->exact_stop_ns = 2 * MS;
	end_window(*state, file);
	text = after(*state, "");
	assert_contains(text, "..........??????????   0%    ?   0%     ?      ?      ?");
	assert_contains(text, "TTTTTTTTTTTTTTTTTTTT   0%   0%   0%    0%");
	assert_contains(text, "stopped for 1.00s, GIL not watched");
	assert_contains(text, "Not known: the GIL was not watched");
	assert_contains(text, "sampled under 2.00ms");
	assert_contains(text, " ?\n");
}

static void a_blocked_loop_gets_a_pane_that_stays_a_while(void **state)
{
	struct case_file *file = begin_window(1);
	struct loop_stall_row row = {.process = file->process,
				     .thread = add_thread(file, "loop"),
				     .stack = stack_of(file, "*fetch@a.py:5"),
				     .count = 3,
				     .ns = 600 * MS};

	g_array_append_val(file->profile->loop_stalls, row);
	end_window(*state, file);
	assert_contains(after(*state, ""), "600ms fetch (a.py:5), 3 steps");
	assert_null(strstr(after(*state, "\t"), "HOT FUNCTIONS"));
	assert_contains(after(*state, ""), "600ms fetch (a.py:5), 3 steps");
	feed(*state, 1, 1, 0);
	assert_contains(after(*state, "\t\t\t\t"), "No event loop was blocked");
	for (int i = 0; i < 30; i++)
		feed(*state, 1, 1, 0);
	assert_null(strstr(after(*state, ""), "EVENT LOOP"));
}

static void idle_threads_share_a_line_that_keeps_the_selection(void **state)
{
	feed(*state, 1, 1, 40);
	assert_contains(after(*state, ""), " 40 idle \\x1b[2J-*       ....................");
	assert_contains(after(*state, "iG"), ">   1039 ");
	assert_contains(after(*state, "i"), ">40 idle ");
	assert_contains(after(*state, "\n"), "1039 \\x1b[2J-39");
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
	assert_contains(after(*state, "ijj"), ">     11 hog");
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
			after(*state, "\tG");
			after(*state, "?G");
			text = after(*state, "\033");
			if (height >= 5 && width >= 10)
				assert_contains(text, ">     12 ");
		}
	}
}

#define SCREEN_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCREEN_TEST(figures_rankings_and_losses_are_shown),
		SCREEN_TEST(an_unmeasured_gil_is_not_shown_as_zero),
		SCREEN_TEST(unwatched_stopped_and_sampled_time_is_said_to_be_that),
		SCREEN_TEST(a_blocked_loop_gets_a_pane_that_stays_a_while),
		SCREEN_TEST(idle_threads_share_a_line_that_keeps_the_selection),
		SCREEN_TEST(a_pause_keeps_the_scene_and_loses_no_history),
		SCREEN_TEST(the_selection_follows_its_thread),
		SCREEN_TEST(every_page_fits_every_size),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
