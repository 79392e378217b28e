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
	g_autofree char *text = nullptr;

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
	blame(*state, nullptr, label_text(LABEL_GIL_FREE), 0, 7900);
	assert_findings(*state, "cpu-starved serve 7650");
	thread->gil_waits = 200000;
	assert_findings(*state, "");
}

static void an_unseen_holder_and_losses_are_admitted(void **state)
{
	struct case_file *file = *state;
	g_autofree char *text = nullptr;

	worker(file, "serve", 0, 10000, 0);
	blame(file, nullptr, label_text(LABEL_HOLDER_UNKNOWN), 0, 10000);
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
	g_autoptr(GArray) blockers = nullptr;
	g_autofree char *text = nullptr;

	add(file, VIEW_GIL_BLAME, thread,
	    stack_push_label(file->stacks, EMPTY_STACK, LABEL_NOT_SAMPLED), 0, 4000);
	blame(file, thread, "handle", IN_HOLD, 1000);
	assert_findings(file, "cpu-bound-threads handle 5000");
	text = screen_of(file);
	assert_contains(text, "80%, in threads that ran too briefly");
	blockers = rankings_new(file->diagnosis, RANKING_GIL, nullptr);
	assert_string_equal(
		g_array_index(blockers, struct ranked, 0).spending.culprit.frame->function,
		"handle");
	assert_int_equal(g_array_index(blockers, struct ranked, 1).spending.culprit.ns, 4000 * MS);
}

static void evidence_leaves_out_the_waits_of_other_causes(void **state)
{
	struct thread_report *holder = worker(*state, "hog", 5000, 0, 0);
	g_autofree char *convoy = nullptr, *long_hold = nullptr;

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
	g_autofree char *text = nullptr;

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

static void the_collector_is_found_when_nobody_waits(void **state)
{
	struct thread_report *thread = worker(*state, "add_tasks", 1100, 0, 0);

	runs(*state, thread, own(*state, "add_tasks"), IN_GC, 8900);
	assert_findings(*state, "gc add_tasks 8900");
}

static void a_little_collecting_is_no_finding(void **state)
{
	struct thread_report *thread = worker(*state, "serve", 1500, 150, 100);

	runs(*state, thread, own(*state, "serve"), IN_GC, 120);
	blame(*state, thread, "serve", IN_GC, 150);
	assert_findings(*state, "");
}

static void page_faults_are_said_to_be_that(void **state)
{
	runs(*state, worker(*state, "fill", 1000, 0, 0), own(*state, "fill"), IN_PAGE_FAULT, 9000)
		->activity = RUNNING_KERNEL;
	assert_says(*state, "The pace is set by page faults in the kernel, in fill.");
}

static void heartbeats_behind_a_computing_thread_are_no_convoy(void **state)
{
	blame(*state, worker(*state, "sum", 9900, 1, 10), "sum", IN_HOLD, 2000);
	for (int i = 0; i < 4; i++)
		worker(*state, "heartbeat", 1, 500, 100);
	assert_findings(*state, "");
}

#define RUN "main run@std/asyncio/runners.py "

/* No sample falls in the loop's own brief steps, and it waits for the GIL only after polling. */
static void delay_loop(struct case_file *file, const char *poll, uint64_t wait_ms, uint64_t waits)
{
	struct thread_report *loop = add_thread(file, "loop");

	spends(file, loop, STATE_GIL_WAIT, stack_of(file, poll), wait_ms);
	add(file, VIEW_GIL_WAIT, loop, stack_of(file, poll), 0, wait_ms)->count = waits;
	loop->gil_waits = waits;
}

static void a_loop_is_in_a_convoy_though_no_coroutine_was_sampled(void **state)
{
	blame(*state, worker(*state, "crunch", 9900, 1, 10), "crunch", IN_HOLD, 8000);
	delay_loop(*state, RUN "select@std/selectors.py", 8000, 1600);
	assert_findings(*state, "convoy crunch 8000");
}

static void a_loop_that_waits_for_the_gil_is_not_saturated(void **state)
{
	struct case_file *file = *state;

	blame(file, worker(file, "crunch", 9900, 1, 10), "crunch", IN_HOLD, 9800);
	delay_loop(file, RUN "select@std/selectors.py", 9800, 2000);
	runs(file, file->process->threads->pdata[1], stack_of(file, RUN "*serve"), 0, 200);
	assert_null(diagnose(file)->saturated_loop);
}

static void a_convoy_owns_its_switch_intervals_on_a_busy_machine(void **state)
{
	struct thread_report *hog = worker(*state, "crunch", 6000, 0, 0);

	spends(*state, hog, STATE_RUN_QUEUE, own(*state, "crunch"), 4000);
	blame(*state, hog, "crunch", IN_HOLD, 5400);
	blame(*state, hog, "crunch", IN_PREEMPTED_HOLD, 3600);
	worker(*state, "serve", 10, 9000, 1600);
	assert_findings(*state, "convoy crunch 8000, cpu-starved crunch 5000");
}

static struct thread_report *starve_beside_loop(struct case_file *file, const char *name)
{
	struct thread_report *loop = add_thread(file, "loop");

	runs(file, loop, stack_of(file, RUN "*ping"), 0, 9990);
	add(file, VIEW_GIL_BLAME, loop, stack_of(file, RUN "*ping"), IN_RETAKES, 9000);
	return worker(file, name, 1, 9000, 5);
}

static void a_saturated_loop_leads_the_heartbeat_that_it_starves(void **state)
{
	starve_beside_loop(*state, "heartbeat");
	assert_findings(*state, "convoy ping 9000");
	assert_says(*state, "The event loop is saturated with short steps, most of all in ping. "
			    "It also keeps heartbeat, in the background, waiting for the GIL.");
}

static void vain_wake_ups_are_no_turns(void **state)
{
	runs(*state, starve_beside_loop(*state, "heartbeat"), own(*state, "heartbeat"), 0, 100);
	assert_findings(*state, "convoy ping 9000");
}

static void a_starved_job_leads_a_saturated_loop(void **state)
{
	sleeps(*state, starve_beside_loop(*state, "query"),
	       "run@std/concurrent/futures/thread.py query", SLEEP_NETWORK, 10);
	assert_says(*state, "goes to GIL waits while ping computes.");
}

static void waiters_without_a_cpu_make_no_long_hold(void **state)
{
	for (int i = 0; i < 2; i++) {
		struct thread_report *thread = worker(*state, "sum", 4000, 5000, 800);

		spends(*state, thread, STATE_RUN_QUEUE, own(*state, "sum"), 1000);
		blame(*state, thread, "sum", IN_HOLD, 4000);
		blame(*state, thread, "sum", IN_LONG_HOLD, 1000);
	}
	assert_findings(*state, "cpu-bound-threads sum 10000");
}

static void short_lived_workers_share_the_floor(void **state)
{
	struct case_file *file = *state;

	file->short_lived = true;
	for (int pid = 1; pid <= 2; pid++) {
		assert_findings(file, "");
		add_process(file, 1000 * pid, GIL_SCHEDULER);
		for (int i = 0; i < 3; i++)
			blame(file, worker(file, "score", 7, 13, 2), "score", IN_HOLD, 13);
	}
	assert_findings(file, "cpu-bound-threads score 39, cpu-bound-threads score 39");
	assert_int_equal(diagnose(file)->problems->len, 1);
}

static void tiny_turns_without_sleep_are_thrashing(void **state)
{
	for (int i = 0; i < 4; i++)
		blame(*state, worker(*state, "nudge", 3000, 7000, 200000), "nudge", IN_HOLD, 7000);
	assert_findings(*state, "thrashing nudge 28000");
	assert_says(*state, "Use one thread");
}

/* Four threads with long turns, a fifth of whose running is without the GIL at `released_in`. */
static void release_on_a_busy_machine(struct case_file *file, const char *released_in)
{
	for (int i = 0; i < 4; i++) {
		struct thread_report *thread = worker(file, "nudge", 2000, 3500, 1000);

		spends(file, thread, STATE_ON_CPU, own(file, released_in), 500);
		add(file, VIEW_CPU, thread, own(file, released_in), 0, 500);
		spends(file, thread, STATE_RUN_QUEUE, own(file, "nudge"), 4000);
		blame(file, thread, "nudge", IN_HOLD, 3500);
	}
}

static void a_busy_machine_does_not_hide_thrashing(void **state)
{
	release_on_a_busy_machine(*state, "nudge");
	assert_findings(*state, "cpu-starved nudge 16000, thrashing nudge 14000");
	assert_says(*state, "keeps releasing the GIL");
}

static void a_long_call_without_the_gil_is_no_thrashing(void **state)
{
	release_on_a_busy_machine(*state, "digest");
	assert_findings(*state, "cpu-starved nudge 16000, cpu-bound-threads nudge 14000");
}

static void a_writer_that_retakes_the_gil_starves_the_waiter(void **state)
{
	blame(*state, worker(*state, "write", 9900, 10, 5000), "write", IN_RETAKES, 9000);
	worker(*state, "nap", 10, 9000, 9000)->gil_wait_max_ns = 1000 * MS;
	assert_int_equal(diagnosis_finding(diagnose(*state), 0)->kind, FINDING_CONVOY);
	assert_says(*state, "The longest wait was 1.00s: each time the culprit releases the GIL");
}

static void starved(struct case_file *file, const char *function, uint64_t cpu_ms)
{
	struct thread_report *thread = add_thread(file, "busy");
	uint32_t stack = function ? own(file, function) : EMPTY_STACK;

	runs(file, thread, stack, 0, cpu_ms);
	spends(file, thread, STATE_RUN_QUEUE, stack, 10000 - cpu_ms);
}

#define assert_cause(file, expected)                                                               \
	assert_int_equal(diagnosis_finding(diagnose(file), 0)->cause, expected)

static void a_lack_of_cpu_has_a_cause(void **state)
{
	struct case_file *file = *state;

	file->report->settings.machine_cpus = file->process->cpus = 2;
	starved(file, "digest", 5000);
	starved(file, "digest", 5000);
	assert_cause(file, CAUSE_NEIGHBOURS);
	file->process->cpus = 1;
	assert_cause(file, CAUSE_AFFINITY);
	file->process->cpus = 2;
	starved(file, nullptr, 5000);
	starved(file, nullptr, 5000);
	assert_cause(file, CAUSE_OWN_THREADS);
	assert_says(file, "OPENBLAS_NUM_THREADS=1");
	file->process->quota_millicpus = 300;
	assert_cause(file, CAUSE_OWN_THREADS);
	file->process->throttled_ns = 7000 * MS;
	assert_cause(file, CAUSE_QUOTA);
	assert_says(file, "a quota of 0.3 CPU");
}

static void busy_neighbours_hide_nothing(void **state)
{
	for (int i = 0; i < 2; i++) {
		struct thread_report *thread = worker(*state, "sum", 400, 5000, 80);

		spends(*state, thread, STATE_RUN_QUEUE, own(*state, "sum"), 4600);
		blame(*state, thread, "sum", IN_PREEMPTED_HOLD, 4600);
		blame(*state, thread, "sum", IN_HOLD, 400);
	}
	assert_findings(*state, "cpu-starved sum 18400, cpu-bound-threads sum 800");
	assert_says(*state, "Other programs take it. Another 4% goes to GIL waits behind sum.");
}

static void a_blocking_holder_does_not_hide_the_turns_in_between(void **state)
{
	struct thread_report *dozer = add_thread(*state, "doze");

	for (int i = 0; i < 2; i++) {
		struct thread_report *thread = worker(*state, "sum", 1000, 7500, 200);

		spends(*state, thread, STATE_RUN_QUEUE, own(*state, "sum"), 1500);
		blame(*state, thread, "sum", IN_PREEMPTED_HOLD, 1500);
		blame(*state, thread, "sum", IN_HOLD, 1000);
	}
	blame(*state, dozer, "doze", IN_BLOCKED_HOLD, 5000);
	assert_findings(
		*state,
		"cpu-starved sum 6000, blocked-holding doze 5000, cpu-bound-threads sum 2000");
}

static void a_thread_that_sleeps_with_the_gil_leads_no_convoy(void **state)
{
	struct thread_report *holder = worker(*state, "poll", 100, 50, 200);

	worker(*state, "serve", 100, 7200, 1600);
	blame(*state, holder, "poll", IN_BLOCKED_HOLD, 6500);
	blame(*state, holder, "poll", IN_HOLD, 700);
	assert_findings(*state, "blocked-holding poll 6500");
}

static void sampled_stops_are_admitted(void **state)
{
	struct case_file *file = *state;
	json_auto_t *json = nullptr;

	worker(file, "sum", 5000, 0, 0);
	file->report->exact_stop_ns = 2 * MS;
	json = json_of(file);
	assert_integer_at(json, "exact_stop_ns", 2 * MS);
	assert_says(file, "2.00ms");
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
		TEST(the_collector_is_found_when_nobody_waits),
		TEST(a_little_collecting_is_no_finding),
		TEST(page_faults_are_said_to_be_that),
		TEST(heartbeats_behind_a_computing_thread_are_no_convoy),
		TEST(a_loop_is_in_a_convoy_though_no_coroutine_was_sampled),
		TEST(a_loop_that_waits_for_the_gil_is_not_saturated),
		TEST(a_convoy_owns_its_switch_intervals_on_a_busy_machine),
		TEST(a_saturated_loop_leads_the_heartbeat_that_it_starves),
		TEST(vain_wake_ups_are_no_turns),
		TEST(a_starved_job_leads_a_saturated_loop),
		TEST(waiters_without_a_cpu_make_no_long_hold),
		TEST(short_lived_workers_share_the_floor),
		TEST(tiny_turns_without_sleep_are_thrashing),
		TEST(a_busy_machine_does_not_hide_thrashing),
		TEST(a_long_call_without_the_gil_is_no_thrashing),
		TEST(a_writer_that_retakes_the_gil_starves_the_waiter),
		TEST(a_lack_of_cpu_has_a_cause),
		TEST(busy_neighbours_hide_nothing),
		TEST(a_blocking_holder_does_not_hide_the_turns_in_between),
		TEST(a_thread_that_sleeps_with_the_gil_leads_no_convoy),
		TEST(sampled_stops_are_admitted),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
