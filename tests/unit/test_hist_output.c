#include "reports.h"

#include "base/text.h"
#include "report/hist_json.h"
#include "report/hist_text.h"

static const struct hist_format everything = {.histograms = (1 << HISTOGRAM_COUNT) - 1,
					      .table = true};

static void assert_fits(const char *text, int columns, const char *expected)
{
	g_autofree char *fitted = text_fit(text, columns);

	assert_string_equal(fitted, expected);
}

static void test_names_fit_their_column(void **state)
{
	assert_fits("abc", 5, "abc  ");
	assert_fits("ThreadPoolExecutor-0_12", 11, "Threa~-0_12");
	assert_fits("线程池线程池", 8, "线~程池 ");
	assert_fits("a\033[2J\n", 13, "a\\x1b[2J\\x0a ");
	assert_fits("cut\xd0", 4, "cut\uFFFD");
	assert_fits("abc", 1, "~");
	assert_fits("abc", 0, "");
}

static void test_a_command_line_keeps_its_arguments(void **state)
{
	g_autofree char *whole = text_command("/srv/venv/bin/python -m shop/api\n", 30);
	g_autofree char *cut = text_command("/srv/venv/bin/uvicorn 店.api:app --port 80", 17);

	assert_string_equal(whole, "python -m shop/api\\x0a");
	assert_string_equal(cut, "uvicorn 店.api:app...");
}

static void test_figures_round_into_the_next_unit(void **state)
{
	assert_string_equal(text_duration(999).text, "999ns");
	assert_string_equal(text_duration(5123456).text, "5.12ms");
	assert_string_equal(text_duration(9996).text, "10.0us");
	assert_string_equal(text_duration(999600).text, "1.00ms");
	assert_string_equal(text_duration(3600 * NS_PER_SECOND).text, "3600s");
	assert_string_equal(text_count(999999).text, "999999");
	assert_string_equal(text_count(1234567).text, "1.23M");
	assert_string_equal(text_share(1, 0).text, "-");
}

static void test_histogram_has_cpudists_layout(void **state)
{
	struct report *report = make_report(NS_PER_SECOND);
	struct thread_report *thread =
		make_thread(make_process(report, 7, GIL_SCHEDULER), 8, "worker");
	struct hist_format format = {1 << HISTOGRAM_OFF_CPU, .per_process = true,
				     .per_thread = true, .extension = true};
	g_autofree char *text = nullptr;

	thread->histograms = g_new0(struct histogram, HISTOGRAM_COUNT);
	thread->histograms[HISTOGRAM_OFF_CPU] = (struct histogram){30, 125000, {0, 10, 20}};
	text = WRITTEN(hist_text_write(out, report, &format));
	assert_string_equal(
		text,
		"\nOff-CPU time\n\ntid = 8 worker\n\n"
		"     usecs               : count     distribution\n"
		"         0 -> 1          : 0        |                                        |\n"
		"         2 -> 3          : 10       |********************                    |\n"
		"         4 -> 7          : 20       |****************************************|\n"
		"\navg = 4 usecs, total: 125 usecs, count: 30\n\n");
	report_free(report);
}

static void test_table_sorts_folds_and_fits(void **state)
{
	struct report *report = make_report(NS_PER_SECOND);
	struct process_report *process = make_process(report, 7, GIL_UPROBES);
	struct thread_report *busy;
	g_autofree char *text = nullptr;
	g_auto(GStrv) lines = nullptr;

	for (int i = 0; i < 5000; i++)
		spend(make_thread(process, 100 + i, "idle"), STATE_SLEEP, NS_PER_SECOND);
	busy = make_thread(process, 4194304, "线程池-with-a-very-long-name-that-cannot-fit-12");
	spend(busy, STATE_ON_CPU, 250 * NS_PER_MS);
	spend(busy, STATE_GIL_WAIT, 750 * NS_PER_MS);
	busy->holds_measured = true;
	busy->gil_waits = busy->gil_takes = 123456789;
	busy->gil_wait_p50_ns = busy->gil_wait_p99_ns = busy->gil_wait_max_ns = 15 * NS_PER_MS;
	report->losses[LOSS_THREAD_EXITS] += 3;
	text = WRITTEN(hist_text_write(out, report, &everything));
	lines = g_strsplit(text, "\n", -1);

	assert_contains(lines[1], "lost 750ms to the GIL in 1.00s: 75.0%");
	assert_contains(lines[5], "fit-12  25.0%    75.0%   0.0%   0.0%   123M 15.0ms");
	assert_contains(lines[15], "(4991 idle threads)");
	for (int i = 4; i <= 15; i++)
		assert_int_equal(text_width(lines[i]), 100);
	assert_contains(text, "3 thread exits");
	report_free(report);
}

static void test_unmeasured_is_never_zero(void **state)
{
	struct report *report = make_report(NS_PER_SECOND);
	g_autofree char *text = nullptr;
	json_auto_t *json = nullptr;

	spend(make_thread(make_process(report, 7, GIL_NOT_PYTHON), 7, "main"), STATE_SLEEP, 5);
	text = WRITTEN(hist_text_write(out, report, &everything));
	assert_contains(text, "GIL waits were not measured");
	assert_contains(text, "No GIL figures: the process is not CPython");
	assert_contains(text, "0.0%        -   0.0% 100.0%      -      -      -      -\n");

	json = parse(WRITTEN(hist_json_write(out, report, &everything)));
	assert_true(json_is_null(at(json, "processes.0.python")));
	assert_true(json_is_null(at(json, "processes.0.threads.0.gil_wait_ns")));
	assert_true(json_is_null(at(json, "processes.0.threads.0.gil_takes")));
	assert_true(json_is_null(at(json, "histograms.3.count")));
	assert_integer_at(json, "histograms.0.count", 0);
	report_free(report);
}

static void test_gap_and_stop_are_stated(void **state)
{
	struct report *report = make_report(3 * NS_PER_SECOND);
	struct process_report *process = make_process(report, 7, GIL_SCHEDULER);
	struct thread_report *missed = make_thread(process, 7, "missed");
	struct thread_report *watched = make_thread(process, 8, "watched");
	g_autofree char *text = nullptr;
	json_auto_t *json = nullptr;

	spend(missed, STATE_SLEEP, 3 * NS_PER_SECOND);
	spend(watched, STATE_SLEEP, 3 * NS_PER_SECOND);
	missed->counters[COUNTER_GIL_GAP_NS] = report->losses[LOSS_GIL_GAP_NS] = NS_PER_SECOND;
	missed->counters[sleep_counter(SLEEP_STOPPED)] = 2 * NS_PER_SECOND;
	watched->counters[sleep_counter(SLEEP_STOPPED)] = 2 * NS_PER_SECOND;
	text = WRITTEN(hist_text_write(out, report, &everything));
	assert_contains(text, "lost between 0s and 1.00s to the GIL");
	assert_contains(text, "Process 7 was stopped or frozen for 2.00s.");
	assert_contains(text, "1.00s of SLEEP may be GIL waits");
	assert_contains(text, "missed    0.0%        -   0.0% 100.0%      -");
	assert_contains(text, "watched   0.0%     0.0%   0.0% 100.0%      0");
	assert_contains(text, "not measured: the interpreter was found too late");

	json = parse(WRITTEN(hist_json_write(out, report, &everything)));
	assert_true(json_is_null(at(json, "processes.0.threads.0.gil_wait_ns")));
	assert_true(json_is_null(at(json, "processes.0.threads.0.gil_waits")));
	assert_true(json_is_null(at(json, "histograms.3.count")));
	assert_integer_at(json, "processes.0.threads.0.gil_gap_ns", NS_PER_SECOND);
	assert_integer_at(json, "processes.0.threads.1.gil_wait_ns", 0);
	assert_integer_at(json, "processes.0.threads.1.stopped_ns", 2 * NS_PER_SECOND);
	report_free(report);
}

static void test_json_keeps_names_and_bounds(void **state)
{
	const char *name = "a\"\n\033\302\233😀";
	struct report *report = make_report(NS_PER_SECOND);
	struct process_report *process = make_process(report, 7, GIL_SCHEDULER);
	struct hist_format format = {1 << HISTOGRAM_OFF_CPU, .per_process = true};
	json_auto_t *json = nullptr;
	char *text;

	make_thread(process, 8, name);
	process->histograms[HISTOGRAM_OFF_CPU] = (struct histogram){20, 1, {[16] = 20}};
	report->idle[HISTOGRAM_OFF_CPU] = (struct histogram){1, 1, {1}};
	report->losses[LOSS_EVENTS] += 2;
	text = WRITTEN(hist_json_write(out, report, &format));
	assert_true(g_str_is_ascii(text));
	assert_string_equal(strchr(text, '\n'), "\n");
	json = parse(text);
	assert_string_equal(json_string_value(at(json, "processes.0.threads.0.name")), name);
	assert_integer_at(json, "histograms.0.pid", 0);
	assert_integer_at(json, "histograms.1.pid", 7);
	assert_integer_at(json, "histograms.1.buckets.0.low_ns", 65536000);
	assert_integer_at(json, "histograms.1.buckets.0.high_ns", 131071999);
	assert_integer_at(json, "lost.events", 2);
	report_free(report);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_names_fit_their_column),
		cmocka_unit_test(test_a_command_line_keeps_its_arguments),
		cmocka_unit_test(test_figures_round_into_the_next_unit),
		cmocka_unit_test(test_histogram_has_cpudists_layout),
		cmocka_unit_test(test_table_sorts_folds_and_fits),
		cmocka_unit_test(test_unmeasured_is_never_zero),
		cmocka_unit_test(test_gap_and_stop_are_stated),
		cmocka_unit_test(test_json_keeps_names_and_bounds),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
