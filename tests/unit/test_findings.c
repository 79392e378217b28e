/* The rules on the GIL, the collector and CPUs. */
#include "profiles.h"

#include "analysis/rankings.h"

/* A thread that runs with the GIL, and waits for it. */
static struct thread_report *worker(struct case_file *file, const char *name, uint64_t cpu_ms,
				    uint64_t wait_ms, uint64_t waits)
{
	struct thread_report *thread = add_thread(file, name);

	runs(file, thread, own(file, name), 0, cpu_ms);
	spends(file, thread, STATE_GIL_WAIT, own(file, name), wait_ms);
	add(file, VIEW_GIL_WAIT, thread, own(file, name), 0, wait_ms)->count = waits;
	thread->gil_waits = waits;
	return thread;
}

static void blame(struct case_file *file, const struct thread_report *thread, const char *function,
		  uint32_t tags, uint64_t ms)
{
	uint32_t stack =
		thread ? own(file, function)
		       : stack_push_label(file->stacks, EMPTY_STACK, label_named(function));

	add(file, VIEW_GIL_BLAME, thread, stack, tags, ms);
	if (tags & (IN_LONG_HOLD | IN_BLOCKED_HOLD | IN_PREEMPTED_HOLD))
		add(file, VIEW_GIL_HELD, thread, stack, tags, ms);
}

static void each_wait_is_counted_once(void **state)
{
	struct thread_report *holder = worker(*state, "hog", 5000, 0, 0);

	worker(*state, "serve", 10, 9000, 900);
	blame(*state, holder, "hog", IN_HOLD, 4000);
	blame(*state, holder, "tidy", IN_GC | IN_LONG_HOLD, 2000);
	blame(*state, holder, "tidy", IN_GC | IN_BLOCKED_HOLD, 500);
	runs(*state, holder, own(*state, "tidy"), IN_GC, 1000);
	blame(*state, holder, "parse", IN_LONG_HOLD, 1500);
	blame(*state, holder, "read", IN_BLOCKED_HOLD, 1000);
	assert_findings(*state, "convoy hog 4000, gc tidy 3500, long-hold parse 1500, "
				"blocked-holding read 1000");
}

static void the_start_of_a_long_hold_is_part_of_it(void **state)
{
	struct thread_report *holder = worker(*state, "parse", 4000, 0, 0);

	worker(*state, "serve", 10, 4000, 100);
	blame(*state, holder, "parse", IN_LONG_HOLD, 1000);
	blame(*state, holder, "parse", IN_HOLD, 3000);
	assert_findings(*state, "long-hold parse 4000");
}

static void a_stray_long_hold_does_not_hide_computing_threads(void **state)
{
	blame(*state, worker(*state, "sum", 5000, 5000, 1000), "sum", IN_HOLD, 9800);
	blame(*state, worker(*state, "sum", 5000, 5000, 1000), "sum", IN_LONG_HOLD, 200);
	assert_findings(*state, "cpu-bound-threads sum 10000");
}

static void short_turns_without_a_hog_are_no_convoy(void **state)
{
	for (int i = 0; i < 10; i++)
		blame(*state, worker(*state, "handle", 1000, 8000, 2000), "handle", IN_HOLD, 8000);
	assert_findings(*state, "cpu-bound-threads handle 80000");
}

static void a_rare_wait_is_no_finding(void **state)
{
	g_autofree char *text = NULL;

	blame(*state, worker(*state, "sum", 9900, 1, 10), "sum", IN_HOLD, 52);
	worker(*state, "heartbeat", 1, 51, 10);
	assert_findings(*state, "");
	text = screen_of(*state);
	assert_contains(text, "Nothing contends. The pace is set by running Python, in sum.");
	assert_contains(text, "99%  running Python, in sum (/srv/app.py:7)");
}

static void a_holder_without_a_cpu_is_starvation(void **state)
{
	struct thread_report *thread = worker(*state, "sum", 2000, 0, 0);

	spends(*state, thread, STATE_RUN_QUEUE, own(*state, "sum"), 8000);
	worker(*state, "serve", 10, 8000, 100);
	blame(*state, thread, "tidy", IN_PREEMPTED_HOLD | IN_GC, 8000);
	assert_findings(*state, "cpu-starved sum 16000");
}

static void taking_turns_on_one_cpu_is_starvation(void **state)
{
	struct case_file *file = *state;

	for (int i = 0; i < 2; i++)
		blame(file, worker(file, "sum", 5000, 5000, 1000), "sum", IN_HOLD, 5000);
	file->process->cpus = 2;
	assert_findings(file, "cpu-bound-threads sum 10000");
	file->process->cpus = 1;
	assert_findings(file, "cpu-starved sum 10000");
}

static void only_slow_hand_overs_are_starvation(void **state)
{
	struct thread_report *thread = worker(*state, "serve", 100, 8000, 1000);

	blame(*state, thread, "serve", IN_HOLD, 100);
	blame(*state, NULL, label_text(LABEL_GIL_FREE), 0, 7900);
	assert_findings(*state, "cpu-starved serve 7650");
	thread->gil_waits = 200000;
	assert_findings(*state, "");
}

static void an_unseen_holder_and_losses_are_admitted(void **state)
{
	struct case_file *file = *state;
	g_autofree char *text = NULL;

	worker(file, "serve", 0, 10000, 0);
	blame(file, NULL, label_text(LABEL_HOLDER_UNKNOWN), 0, 10000);
	file->report->losses[LOSS_STACKS] += 3;
	assert_findings(file, "");
	text = screen_of(file);
	assert_contains(text, "No verdict");
	assert_contains(text, "For 10.0s of GIL waits the holder was not seen");
	assert_contains(text, "3 stacks");
}

static void stall(struct case_file *file, const struct thread_report *thread, uint32_t stack)
{
	add(file, VIEW_GIL_BLAME, thread, stack, IN_LONG_HOLD, 5000);
	add(file, VIEW_GIL_HELD, thread, stack, IN_LONG_HOLD, 5000);
}

static json_t *json_for_stall_at(struct case_file *file, uint32_t stack)
{
	stall(file, worker(file, "serve", 1, 5000, 10), stack);
	return parse(WRITTEN(why_json_write(out, diagnose(file))));
}

static void the_culprit_is_the_nearest_caller_outside_libraries(void **state)
{
	uint32_t view = call(*state, own(*state, "main"), "view", "/srv/views.py");
	uint32_t inner = call(*state, view, "view.<locals>.<listcomp>", "/srv/views.py");
	uint32_t package = call(*state, inner, "load", "/venv/lib/python3.11/site-packages/orm.py");
	json_auto_t *json =
		json_for_stall_at(*state, call(*state, package, "match", LIBRARY "re.py"));

	assert_string_equal(json_string_value(at(json, "findings.0.function")), "view");
	assert_string_equal(json_string_value(at(json, "findings.0.inside.function")), "match");
}

static void an_installed_application_is_not_blamed_on_its_launcher(void **state)
{
	uint32_t launcher = call(*state, EMPTY_STACK, "<module>", "/usr/bin/gunicorn");
	uint32_t view = call(*state, launcher, "view", "/usr/lib/python3/dist-packages/shop.py");
	json_auto_t *json = json_for_stall_at(*state, call(*state, view, "match", LIBRARY "re.py"));

	assert_string_equal(json_string_value(at(json, "findings.0.function")), "view");
}

static void an_unknown_function_is_null(void **state)
{
	struct case_file *file = *state;
	json_auto_t *json = json_for_stall_at(
		file, stack_push_label(file->stacks, EMPTY_STACK, LABEL_NO_FRAMES));
	g_autofree char *text = screen_of(file);

	assert_true(json_is_null(at(json, "findings.0.function")));
	assert_integer_at(json, "findings.0.tid", 100);
	assert_contains(text, "no Python frame");
}

static void unsampled_time_is_stated_but_not_ranked(void **state)
{
	struct case_file *file = *state;
	struct thread_report *thread = worker(file, "handle", 5000, 5000, 1000);
	g_autoptr(GArray) blockers = NULL;
	g_autofree char *text = NULL;

	add(file, VIEW_GIL_BLAME, thread,
	    stack_push_label(file->stacks, EMPTY_STACK, LABEL_NOT_SAMPLED), 0, 4000);
	blame(file, thread, "handle", IN_HOLD, 1000);
	assert_findings(file, "cpu-bound-threads handle 5000");
	text = screen_of(file);
	assert_contains(text, "80%, in threads that ran too briefly");
	blockers = rankings_new(file->diagnosis, RANKING_GIL, NULL);
	assert_string_equal(
		g_array_index(blockers, struct ranked, 0).spending.culprit.frame->function,
		"handle");
	assert_int_equal(g_array_index(blockers, struct ranked, 1).spending.culprit.ns, 4000 * MS);
}

static void evidence_leaves_out_the_waits_of_other_causes(void **state)
{
	struct thread_report *holder = worker(*state, "hog", 5000, 0, 0);
	g_autofree char *convoy = NULL, *long_hold = NULL;

	worker(*state, "serve", 10, 9000, 1000)->gil_wait_max_ns = 3000 * MS;
	blame(*state, holder, "hog", IN_HOLD, 4000);
	blame(*state, holder, "read", IN_BLOCKED_HOLD, 3000);
	blame(*state, holder, "parse", IN_LONG_HOLD, 2000);
	convoy = why_words_evidence(diagnosis_finding(diagnose(*state), 0));
	long_hold = why_words_evidence(diagnosis_finding(diagnose(*state), 2));
	assert_contains(convoy, "4.00ms on average from this cause alone");
	assert_contains(long_hold, "1 thread waited.");
}

static void many_processes_with_wild_names_fit_one_clean_screen(void **state)
{
	g_autofree char *padding = g_strnfill(500, 'x');
	g_autofree char *text = NULL;

	for (int i = 1; i <= 200; i++) {
		g_autofree char *name = g_strdup_printf("\033[2J\n%d%s", i % 20, padding);

		add_process(*state, 1000 * i, i % 50 ? GIL_SCHEDULER : GIL_UNSUPPORTED);
		stall(*state, worker(*state, name, 1, 5000, 10),
		      call(*state, call(*state, EMPTY_STACK, name, name), name, LIBRARY "re.py"));
	}
	text = screen_of(*state);
	assert_null(strchr(text, '\033'));
	assert_contains(text, "all 200 findings");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_wait_is_counted_once),
		TEST(the_start_of_a_long_hold_is_part_of_it),
		TEST(a_stray_long_hold_does_not_hide_computing_threads),
		TEST(short_turns_without_a_hog_are_no_convoy),
		TEST(a_rare_wait_is_no_finding),
		TEST(a_holder_without_a_cpu_is_starvation),
		TEST(taking_turns_on_one_cpu_is_starvation),
		TEST(only_slow_hand_overs_are_starvation),
		TEST(an_unseen_holder_and_losses_are_admitted),
		TEST(the_culprit_is_the_nearest_caller_outside_libraries),
		TEST(an_installed_application_is_not_blamed_on_its_launcher),
		TEST(an_unknown_function_is_null),
		TEST(unsampled_time_is_stated_but_not_ranked),
		TEST(evidence_leaves_out_the_waits_of_other_causes),
		TEST(many_processes_with_wild_names_fit_one_clean_screen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
