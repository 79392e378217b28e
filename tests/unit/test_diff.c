#include "profiles.h"

#include <math.h>

#include "analysis/moved_files.h"
#include "report/diff_json.h"
#include "report/diff_text.h"

#define SAMPLE_HZ 100

struct pair {
	struct case_file *runs[RUN_COUNT];
	struct thread_report *first[RUN_COUNT], *second[RUN_COUNT];
	struct diff *diff;
};

/* The run after is twice as long, so that every test checks that figures are per second. */
static int set_up(void **state)
{
	struct pair *pair = *state = g_new0(struct pair, 1);

	for (int run = 0; run < RUN_COUNT; run++) {
		struct case_file *file;

		open_case((void **)&file);
		file->short_lived = true;
		file->report->end_ns += run * WINDOW_NS;
		file->report->settings.sample_hz = SAMPLE_HZ;
		pair->runs[run] = file;
		pair->first[run] = add_thread(file, "first");
		pair->second[run] = add_thread(file, "second");
	}
	return 0;
}

static int tear_down(void **state)
{
	g_autofree struct pair *pair = *state;

	g_clear_pointer(&pair->diff, diff_free);
	close_case((void **)&pair->runs[BEFORE]);
	close_case((void **)&pair->runs[AFTER]);
	return 0;
}

static uint64_t ms_of(enum run run, double rate)
{
	return (uint64_t)lround(10000 * rate) << run;
}

/* A sleep is on a disk, which is never taken for idling. */
static void use(struct pair *pair, enum run run, enum thread_state state, const char *stack,
		double rate)
{
	struct case_file *file = pair->runs[run];
	struct profile_row *row =
		spends(file, pair->first[run], state, stack_of(file, stack), ms_of(run, rate));

	row->count = row->ns * SAMPLE_HZ / NS_PER_SECOND;
	row->activity = state == STATE_SLEEP ? SLEEP_DISK : RUNNING_PYTHON;
}

static void block(struct pair *pair, enum run run, const char *stack, double rate)
{
	struct case_file *file = pair->runs[run];

	blocks(file, pair->first[run], stack_of(file, stack), pair->second[run], own(file, "ping"),
	       ms_of(run, rate));
}

static json_t *compare(struct pair *pair)
{
	pair->diff = diff_new(diagnose(pair->runs[BEFORE]), diagnose(pair->runs[AFTER]), nullptr);
	return parse(WRITTEN(diff_json_write(out, pair->diff)));
}

#define assert_rate_at(value, path, rate)                                                          \
	assert_float_equal(json_number_value(at(value, path)), rate, 1e-4)

static void test_functions_match_across_lines_and_paths(void **state)
{
	struct pair *pair = *state;
	json_auto_t *json = nullptr;

	use(pair, BEFORE, STATE_ON_CPU, "render@/srv/v1/shop/views.py:10", 0.2);
	use(pair, BEFORE, STATE_ON_CPU,
	    "render@/srv/v1/shop/views.py:11 dumps@/usr/lib/python3.11/json/__init__.py:231", 0.4);
	use(pair, BEFORE, STATE_SLEEP, "render@/srv/v1/blog/views.py:10", 0.1);
	use(pair, AFTER, STATE_ON_CPU, "render@/opt/v2/shop/views.py:50", 0.1);
	use(pair, AFTER, STATE_SLEEP, "render@/opt/v2/blog/views.py:50", 0.3);
	json = compare(pair);
	assert_int_equal(json_array_size(at(json, "changes")), 2);
	assert_text_at(json, "changes.0.file", "/opt/v2/shop/views.py");
	assert_text_at(json, "changes.0.state", "on_cpu");
	assert_rate_at(json, "changes.0.before", 0.6);
	assert_rate_at(json, "changes.0.after", 0.1);
	assert_text_at(json, "changes.1.file", "/opt/v2/blog/views.py");
	assert_text_at(json, "changes.1.state", "sleep");
	assert_rate_at(json, "changes.1.before", 0.1);
	assert_rate_at(json, "changes.1.after", 0.3);
}

static void test_which_files_have_moved(void **state)
{
	static const struct {
		const char *before, *after;
		bool moved;
	} files[] = {
		{"/old/app.py", "/new/place/app.py", true},
		{"job.py", "/jobs/job.py", true},
		{"/usr/lib/python3.11/json/__init__.py", "/opt/lib/python3.13/json/__init__.py",
		 true},
		{"/home/a/src/shop/cart.py", "/venv/lib/python3.11/site-packages/shop/cart.py",
		 true},
		{"/a/site-packages/redis/client.py", "/b/site-packages/httpx/client.py", false},
		{"/usr/lib/python3.11/queue.py", "/b/site-packages/pool/queue.py", false},
		/* The directory of the first is still in use, for kept.py. */
		{"/srv/shop/views.py", "/srv/blog/views.py", false},
		{"/srv/shop/kept.py", "/srv/shop/kept.py", false},
		/* Either could be the one that moved. */
		{"/x/one/tasks.py", "/y/tasks.py", false},
		{"/x/two/tasks.py", "/y/tasks.py", false},
	};
	struct case_file **files_of = ((struct pair *)*state)->runs;
	g_autoptr(GHashTable) moved = nullptr;

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		for (int run = 0; run < RUN_COUNT; run++)
			stack_push(files_of[run]->stacks, EMPTY_STACK,
				   &(struct frame){.function = "f",
						   .file = run ? files[i].after : files[i].before});
	moved = moved_files_match(files_of[BEFORE]->stacks, files_of[AFTER]->stacks);
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		assert_string_equal(g_hash_table_lookup(moved, files[i].before) ?: "nowhere",
				    files[i].moved ? files[i].after : "nowhere");
}

/* 500 samples and then 1,100 in twice the time: three standard errors are 0.0835. */
static void test_small_changes_are_within_the_error(void **state)
{
	struct pair *pair = *state;
	g_autofree char *text = nullptr;
	json_auto_t *json = nullptr;

	use(pair, BEFORE, STATE_ON_CPU, "noisy@/srv/a.py:1", 0.5);
	use(pair, AFTER, STATE_ON_CPU, "noisy@/srv/a.py:1", 0.55);
	use(pair, AFTER, STATE_ON_CPU, "added@/srv/a.py:9", 0.04);
	json = compare(pair);
	assert_text_at(json, "changes.0.function", "noisy");
	assert_rate_at(json, "changes.0.error", 0.0835);
	assert_true(json_is_true(at(json, "changes.0.within_error")));
	assert_true(json_is_false(at(json, "changes.1.within_error")));
	assert_contains(json_string_value(at(json, "verdict")), "added (/srv/a.py) rose from 0 to");
	text = WRITTEN(diff_text_write(out, pair->diff));
	assert_contains(text, "Within sampling error\n   0.500    0.550   +0.050  noisy");
}

static void test_sampled_stops_widen_the_error(void **state)
{
	struct pair *pair = *state;
	json_auto_t *json = nullptr;

	use(pair, BEFORE, STATE_SLEEP, "query@/srv/a.py:1", 0.5);
	use(pair, AFTER, STATE_SLEEP, "query@/srv/a.py:1", 0.4);
	pair->runs[BEFORE]->report->exact_stop_ns = 50 * NS_PER_MS;
	json = compare(pair);
	assert_rate_at(json, "changes.0.error", 0.1559);
	assert_contains(json_string_value(at(json, "verdict")), "within sampling error");
}

#define VIEW "dispatch_request@pkg/flask/app.py view"

static void test_a_wait_that_moves_from_a_lock_to_the_network_is_a_change(void **state)
{
	struct pair *pair = *state;
	g_autofree char *text = nullptr;
	json_auto_t *json = nullptr;

	sleeps(pair->runs[BEFORE], pair->first[BEFORE], VIEW, SLEEP_LOCK, ms_of(BEFORE, 0.7));
	sleeps(pair->runs[BEFORE], pair->first[BEFORE], VIEW, SLEEP_NETWORK, ms_of(BEFORE, 0.2));
	sleeps(pair->runs[AFTER], pair->first[AFTER], VIEW, SLEEP_NETWORK, ms_of(AFTER, 0.8));
	json = compare(pair);
	assert_text_at(json, "changes.0.reason", "lock");
	assert_rate_at(json, "changes.0.after", 0);
	assert_text_at(json, "changes.1.reason", "network");
	assert_rate_at(json, "changes.1.after", 0.8);
	text = WRITTEN(diff_text_write(out, pair->diff));
	assert_contains(text, "time waiting for a lock or thread in view");
	assert_contains(text, "0.200    0.800   +0.600    waiting on the network\n");
}

static void test_queues_differ_between_identical_runs(void **state)
{
	json_auto_t *json = nullptr;

	for (int run = 0; run < RUN_COUNT; run++) {
		use(*state, run, STATE_GIL_WAIT, "cured@/srv/a.py:1", run ? 0.2 : 0.8);
		use(*state, run, STATE_GIL_WAIT, "same@/srv/a.py:9", run ? 0.6 : 0.9);
	}
	json = compare(*state);
	assert_true(json_is_false(at(json, "changes.0.within_error")));
	assert_text_at(json, "changes.1.function", "same");
	assert_true(json_is_true(at(json, "changes.1.within_error")));
}

static void test_a_few_long_stops_are_chance_unless_they_all_go(void **state)
{
	struct pair *pair = *state;
	json_auto_t *json = nullptr;

	sleeps(pair->runs[BEFORE], pair->first[BEFORE], VIEW, SLEEP_DISK, 5000)->count = 1;
	sleeps(pair->runs[BEFORE], pair->first[BEFORE], VIEW, SLEEP_NETWORK, 5000)->count = 10;
	sleeps(pair->runs[AFTER], pair->first[AFTER], VIEW, SLEEP_NETWORK, 7000)->count = 14;
	json = compare(pair);
	assert_true(json_is_false(at(json, "changes.0.within_error")));
	assert_text_at(json, "changes.1.reason", "network");
	assert_true(json_is_true(at(json, "changes.1.within_error")));
}

static void test_idle_time_is_never_the_headline(void **state)
{
	struct pair *pair = *state;
	json_auto_t *json = nullptr;

	use(pair, BEFORE, STATE_ON_CPU, "work@/srv/a.py:1", 0.5);
	sleeps(pair->runs[AFTER], pair->first[AFTER], "_worker@std/concurrent/futures/thread.py",
	       SLEEP_LOCK, 20000);
	json = compare(pair);
	assert_true(json_is_true(at(json, "changes.0.idle")));
	assert_contains(json_string_value(at(json, "verdict")), "work (/srv/a.py) fell");
}

static void check_status(void **state, const char *function, double rate, const char *status)
{
	g_autofree char *path = g_strdup_printf("%s@/new/db.py:7", function);
	json_auto_t *json = nullptr;

	tear_down(state);
	set_up(state);
	block(*state, BEFORE, "fetch@/old/db.py:1", 0.4);
	if (rate > 0)
		block(*state, AFTER, path, rate);
	else
		use(*state, AFTER, STATE_ON_CPU, path, 0.1);
	json = compare(*state);
	assert_text_at(json, "findings.0.kind", "blocked-holding");
	assert_text_at(json, "findings.0.status", status);
	assert_contains(json_string_value(at(json, "verdict")), status);
	assert_int_equal(json_array_size(at(json, "findings")), strcmp(status, "came") ? 1 : 2);
}

static void test_findings_go_come_and_change(void **state)
{
	check_status(state, "fetch", 0, "went");
	check_status(state, "fetch", 0.45, "stayed");
	check_status(state, "fetch", 0.8, "grew");
	check_status(state, "fetch", 0.1, "shrank");
	check_status(state, "store", 0.4, "came");
}

static void test_culprits_that_change_places_are_one_finding(void **state)
{
	json_auto_t *json = nullptr;

	for (int run = 0; run < RUN_COUNT; run++) {
		block(*state, run, "fetch@/srv/db.py:1", run ? 0.19 : 0.21);
		block(*state, run, "store@/srv/db.py:9", 0.2);
	}
	json = compare(*state);
	for (size_t i = 0; i < json_array_size(at(json, "findings")); i++)
		assert_text_at(json_array_get(at(json, "findings"), i), "status", "stayed");
	assert_non_null(at(json, "findings.0"));
}

static void test_an_unwatched_gil_is_no_cure(void **state)
{
	struct pair *pair = *state;
	json_auto_t *json = nullptr;

	block(pair, BEFORE, "fetch@/srv/db.py:1", 0.4);
	use(pair, AFTER, STATE_SLEEP, "fetch@/srv/db.py:1", 0.8);
	pair->runs[AFTER]->process->gil = GIL_UNSUPPORTED;
	json = compare(pair);
	assert_text_at(json, "findings.0.status", "unknown");
	assert_int_equal(json_array_size(at(json, "changes")), 2);
	assert_text_at(json, "changes.0.state", "sleep");
	assert_text_at(json, "changes.1.state", "sleep");
}

static void test_neighbours_are_not_the_headline(void **state)
{
	json_auto_t *json = nullptr;

	block(*state, BEFORE, "fetch@/srv/db.py:1", 0.2);
	use(*state, BEFORE, STATE_RUN_QUEUE, "work@/srv/a.py:1", 0.5);
	for (int run = 0; run < RUN_COUNT; run++)
		use(*state, run, STATE_ON_CPU, "work@/srv/a.py:1", 0.2);
	json = compare(*state);
	assert_text_at(json, "findings.0.kind", "cpu-starved");
	assert_contains(json_string_value(at(json, "verdict")),
			"The blocked-holding finding in fetch went.");
	assert_contains(json_string_value(at(json, "verdict")),
			"CPUs were scarcer in the run before");
}

static void test_a_smaller_share_of_the_same_queueing_is_no_cure(void **state)
{
	json_auto_t *json = nullptr;

	for (int run = 0; run < RUN_COUNT; run++) {
		use(*state, run, STATE_RUN_QUEUE, "work@/srv/a.py:1", 0.15);
		use(*state, run, STATE_ON_CPU, "work@/srv/a.py:1", run ? 0.8 : 0.1);
	}
	json = compare(*state);
	assert_text_at(json, "findings.0.kind", "cpu-starved");
	assert_true(json_is_null(at(json, "findings.0.after")));
	assert_text_at(json, "findings.0.status", "stayed");
}

#define PAIR_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(test_functions_match_across_lines_and_paths),
		PAIR_TEST(test_which_files_have_moved),
		PAIR_TEST(test_small_changes_are_within_the_error),
		PAIR_TEST(test_sampled_stops_widen_the_error),
		PAIR_TEST(test_a_wait_that_moves_from_a_lock_to_the_network_is_a_change),
		PAIR_TEST(test_queues_differ_between_identical_runs),
		PAIR_TEST(test_a_few_long_stops_are_chance_unless_they_all_go),
		PAIR_TEST(test_idle_time_is_never_the_headline),
		PAIR_TEST(test_findings_go_come_and_change),
		PAIR_TEST(test_culprits_that_change_places_are_one_finding),
		PAIR_TEST(test_an_unwatched_gil_is_no_cure),
		PAIR_TEST(test_neighbours_are_not_the_headline),
		PAIR_TEST(test_a_smaller_share_of_the_same_queueing_is_no_cure),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
