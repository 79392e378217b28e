#include "reports.h"

#include "analysis/service_name.h"
#include "report/prometheus.h"

#define STATES "gilscope_thread_seconds_total{export=\"a\","

static struct counters *make_counters(unsigned most, bool pythons_only)
{
	return counters_new((struct counters_limits){most, 2 * NS_PER_SECOND, pythons_only});
}

static struct report *second(unsigned index)
{
	struct report *report = make_report(NS_PER_SECOND);

	report->start_ns += index * NS_PER_SECOND;
	report->end_ns += index * NS_PER_SECOND;
	report->start_unix_ns = 7 * NS_PER_SECOND;
	return report;
}

static struct process_report *run(struct report *report, uint64_t key, int pid, enum gil_source gil)
{
	struct process_report *process = make_process(report, pid, gil);

	process->key = key;
	spend(make_thread(process, pid, "main"), STATE_ON_CPU, NS_PER_SECOND);
	return process;
}

static void add(struct counters *counters, struct report *report)
{
	counters_add(counters, report);
	report_free(report);
}

static char *finish(struct counters *counters)
{
	const struct exporter_status status = {.name = "a"};
	char *text = WRITTEN(prometheus_write(out, counters, &status));

	counters_free(counters);
	return text;
}

static void a_reused_pid_starts_new_series(void **state)
{
	struct counters *counters = make_counters(10, false);
	g_autofree char *text = nullptr;

	for (unsigned i = 0; i < 3; i++) {
		struct report *report = second(i);

		run(report, i < 2 ? 1 : 2, 50, GIL_SCHEDULER)->exited = i == 1;
		add(counters, report);
	}
	text = finish(counters);
	assert_contains(
		text,
		STATES "pid=\"50\",since=\"7\",comm=\"app\",service=\"app\",state=\"on_cpu\"} 2\n");
	assert_contains(
		text,
		STATES "pid=\"50\",since=\"8\",comm=\"app\",service=\"app\",state=\"on_cpu\"} 1\n");
}

static void churn_is_bounded_and_loses_no_time(void **state)
{
	struct counters *counters = make_counters(2, false);
	uint64_t admitted = 0;

	for (unsigned i = 0; i < 1000; i++) {
		struct report *report = second(i);
		const struct process_counters *newest;

		run(report, i + 1, (int)i + 1, GIL_SCHEDULER);
		add(counters, report);
		assert_in_range(counters->processes->len, 1, 2);
		newest = counters->processes->pdata[counters->processes->len - 1];
		admitted += newest->key == i + 1;
	}
	assert_int_equal(admitted, 667);
	assert_int_equal(counters->rest[REST_WITH_GIL].sum.state_ns[STATE_ON_CPU],
			 (1000 - admitted) * NS_PER_SECOND);
	counters_free(counters);
}

static void other_programs_and_brief_ones_are_summed(void **state)
{
	struct counters *counters = make_counters(10, true);
	struct report *report = second(0);
	g_autofree char *text = nullptr;

	run(report, 1, 1, GIL_NOT_PYTHON);
	run(report, 2, 2, GIL_NOT_PYTHON);
	run(report, 3, 3, GIL_SCHEDULER)->exited = true;
	add(counters, report);
	text = finish(counters);
	assert_contains(text, STATES "pid=\"other\",comm=\"[without GIL]\",state=\"on_cpu\"} 2\n");
	assert_contains(text, STATES "pid=\"other\",comm=\"[with GIL]\",state=\"on_cpu\"} 1\n");
	assert_contains(text, "gilscope_processes_over_limit{export=\"a\"} 0\n");
	assert_null(strstr(text, "[without GIL]\",state=\"gil_wait\""));
	assert_null(strstr(text, "since="));
}

static void the_last_place_goes_to_the_python_that_waits_most(void **state)
{
	struct counters *counters = make_counters(1, false);
	struct report *report = second(0);

	run(report, 1, 1, GIL_NOT_PYTHON);
	run(report, 2, 2, GIL_SCHEDULER);
	run(report, 3, 3, GIL_SCHEDULER)->histograms[HISTOGRAM_GIL_WAIT].total_ns = 1;
	add(counters, report);
	assert_int_equal(((struct process_counters *)counters->processes->pdata[0])->pid, 3);
	assert_int_equal(counters->over_limit, 2);
	counters_free(counters);
}

static void buckets_and_losses_accumulate_and_renames_stop(void **state)
{
	struct counters *counters = make_counters(1, false);
	g_autofree char *text = nullptr;

	for (unsigned i = 0; i < 10; i++) {
		struct report *report = second(i);
		struct process_report *process = run(report, 1, 1, GIL_SCHEDULER);

		process->histograms[HISTOGRAM_GIL_WAIT] = (struct histogram){
			3, 150 * NS_PER_MS + 1, {[0] = 1, [12] = 1, [HISTOGRAM_BUCKETS - 1] = 1}};
		process->comm[0] = (char)('0' + i);
		report->losses[LOSS_EVENTS] += 2;
		add(counters, report);
	}
	text = finish(counters);
	assert_contains(text, "service=\"4pp\",le=\"0.000016\"} 10\n");
	assert_contains(text, "le=\"0.004096\"} 10\n");
	assert_contains(text, "le=\"0.008192\"} 20\n");
	assert_contains(text, "le=\"16.777216\"} 20\n");
	assert_contains(text, "le=\"+Inf\"} 30\n");
	assert_contains(text, "service=\"4pp\"} 1.50000001\n");
	assert_contains(text, "gilscope_lost_total{export=\"a\",reason=\"events\"} 20\n");
}

static struct process_report *run_child(struct report *report, int pid, int parent_pid,
					const char *command_line)
{
	struct process_report *process = run(report, pid, pid, GIL_SCHEDULER);

	process->parent_pid = parent_pid;
	process->cmdline = g_strdup(command_line);
	return process;
}

static void recycled_workers_share_series_under_their_master(void **state)
{
	static const char worker[] = "python -c from multiprocessing.spawn import spawn_main";
	struct counters *counters = make_counters(100, true);
	g_autofree char *text = nullptr;

	for (int i = 0; i < 50; i++) {
		struct report *report = second(i);

		run_child(report, 2, 1, "python -m uvicorn shop.api:app --workers 2");
		run_child(report, 100 + i, 2, worker)->exited = i > 0;
		run_child(report, 101 + i, 2, worker);
		if (i > 40)
			run_child(report, 3, 2, "python backup.py");
		add(counters, report);
		assert_true(counters->processes->len <= 4);
	}
	assert_int_equal(counters->processes->len, 2);
	text = finish(counters);
	/* Of 100 worker-seconds, the first two workers' own series had three. */
	assert_contains(text, STATES "pid=\"2\",since=\"7\",comm=\"app\",service=\"uvicorn "
				     "shop.api\",workers=\"recycled\",state=\"on_cpu\"} 97\n");
	assert_contains(text, "service=\"backup.py\",state=\"on_cpu\"} 9\n");
	assert_null(strstr(text, "pid=\"other\""));
}

static void services_are_named_without_their_other_arguments(void **state)
{
	static const char *const cases[][2] = {
		{"/venv/bin/python3.12 /venv/bin/gunicorn -b unix:sock shop.wsgi:app",
		 "gunicorn shop.wsgi"},
		{"gunicorn: worker [shop.wsgi:application]", "gunicorn shop.wsgi"},
		{"python3 -X dev -um celery -A shop worker -b redis://:secret@host", "celery shop"},
		{"[celeryd: celery@host:MainProcess] -active-", "celeryd"},
		{"python -u /srv/billing/main.py --auth user:secret", "billing/main.py"},
		{"python3.14t ./main.py", "main.py"},
		{"python3 -uW ignore -umbilling secret", "billing"},
		{"/usr/sbin/nginx -g daemon off;", "nginx"},
		{"python -Bc print(1)", nullptr},
		{"python -W", nullptr},
		{"[]", nullptr},
		{nullptr, nullptr},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = service_name(cases[i][0]);

		assert_string_equal(name ?: "(none)", cases[i][1] ?: "(none)");
	}
}

static void sleep_has_reasons_and_nothing_unmeasured_is_zero(void **state)
{
	struct counters *counters = make_counters(10, true);
	struct report *report = second(0);
	struct thread_report *thread = run(report, 1, 1, GIL_SCHEDULER)->threads->pdata[0];
	g_autofree char *text = nullptr;

	thread->counters[sleep_counter(SLEEP_STOPPED)] = 2 * NS_PER_SECOND;
	thread->counters[COUNTER_GIL_GAP_NS] = NS_PER_SECOND / 4;
	g_clear_pointer(&run(report, 2, 2, GIL_UNREADABLE)->python, g_free);
	add(counters, report);
	text = finish(counters);
	assert_contains(text, "service=\"app\",reason=\"stopped\"} 2\n");
	assert_contains(text, "gilscope_gil_gap_seconds_total{export=\"a\",pid=\"1\",since=\"7\","
			      "comm=\"app\",service=\"app\"} 0.25\n");
	assert_contains(text, "[GIL not measured]\",state=\"on_cpu\"} 1\n");
	assert_null(strstr(text, "[GIL not measured]\",state=\"gil_wait\""));
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		g_autofree char *line = g_strdup_printf(
			"gilscope_lost_total{export=\"a\",reason=\"%s\"} 0\n", loss_name(loss));

		assert_contains(text, line);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reused_pid_starts_new_series),
		cmocka_unit_test(churn_is_bounded_and_loses_no_time),
		cmocka_unit_test(other_programs_and_brief_ones_are_summed),
		cmocka_unit_test(the_last_place_goes_to_the_python_that_waits_most),
		cmocka_unit_test(buckets_and_losses_accumulate_and_renames_stop),
		cmocka_unit_test(recycled_workers_share_series_under_their_master),
		cmocka_unit_test(services_are_named_without_their_other_arguments),
		cmocka_unit_test(sleep_has_reasons_and_nothing_unmeasured_is_zero),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
