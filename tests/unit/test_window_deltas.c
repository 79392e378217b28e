/* From running totals to windows: the states add up, nothing is counted twice, and memory is
 * bounded. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "account/folding.h"
#include "account/wait_lengths.h"
#include "live/window_deltas.h"

#define START_NS 1000

static struct traced_thread *add_thread(struct registry *registry, uint32_t pid, uint32_t tid)
{
	struct thread_identity identity = {
		.key = tid, .process_key = pid, .pid = pid, .tid = tid, .start_ns = START_NS};
	struct traced_thread *thread = registry_note_thread(registry, &identity);

	thread->process->gil = GIL_SCHEDULER;
	return thread;
}

static void absorb(struct traced_thread *thread, uint64_t now, uint64_t cpu_ns, uint64_t sleep_ns)
{
	struct thread_record record = {
		.totals.state_ns = {[STATE_ON_CPU] = cpu_ns, [STATE_SLEEP] = sleep_ns},
		.open_cycle.end_ns = now,
	};

	window_deltas_absorb(thread, &record, false);
}

static void expect_window(struct traced_thread *thread, uint64_t start_ns, uint64_t end_ns,
			  uint64_t cpu_ns, uint64_t sleep_ns)
{
	struct report *report = report_new();
	const struct thread_report *row;

	report->start_ns = start_ns;
	report->end_ns = end_ns;
	row = window_deltas_report_thread(
		report, window_deltas_report_process(report, thread->process), thread);
	assert_int_equal(row->wall_ns, cpu_ns + sleep_ns);
	assert_int_equal(row->state_ns[STATE_ON_CPU], cpu_ns);
	assert_int_equal(row->state_ns[STATE_SLEEP], sleep_ns);
	report_free(report);
}

static void time_past_the_edge_goes_to_the_next_window(void **state)
{
	struct registry registry;
	struct traced_thread *thread;

	registry_init(&registry);
	thread = add_thread(&registry, 1, 1);
	absorb(thread, 2050, 850, 200);
	expect_window(thread, START_NS, 2000, 800, 200);
	absorb(thread, 3000, 850, 1150);
	expect_window(thread, 2000, 3000, 50, 950);
	registry_clear(&registry);
}

static void a_guess_that_is_taken_back_never_goes_negative(void **state)
{
	struct registry registry;
	struct traced_thread *thread;

	registry_init(&registry);
	thread = add_thread(&registry, 1, 1);
	absorb(thread, 2000, 0, 1000);
	expect_window(thread, START_NS, 2000, 0, 1000);
	absorb(thread, 3000, 1040, 960);
	expect_window(thread, 2000, 3000, 1000, 0);
	absorb(thread, 4000, 1040, 1960);
	expect_window(thread, 3000, 4000, 40, 960);
	registry_clear(&registry);
}

static void buckets_wrap_without_loss(void **state)
{
	struct kernel_histogram seen = {.buckets = {UINT32_MAX - 1, 5}}, now = {.buckets = {3, 4}};
	struct histogram sum = {0};

	window_deltas_absorb_histogram(&sum, &seen, &now);
	assert_int_equal(sum.buckets[0], 5);
	assert_int_equal(sum.count, 5);
	now.buckets[1] = 5; /* the entry that was taken back has come for real */
	window_deltas_absorb_histogram(&sum, &seen, &now);
	assert_int_equal(sum.count, 5);
}

/* 5 ms is 19,531 ticks: ten doublings above the first 16, and then step 3. */
#define BUCKET_OF_5_MS (10 * 16 + 19)
#define BUCKET_OF_200_MS (15 * 16 + 23)

static void percentiles_are_within_a_step(void **state)
{
	g_autoptr(GArray) lengths = NULL;
	struct wait_summary summary;

	for (int i = 0; i < 9800; i++)
		wait_lengths_add(&lengths, BUCKET_OF_5_MS, 1);
	wait_lengths_add(&lengths, BUCKET_OF_200_MS, 200);
	summary = wait_lengths_summarize(lengths, 200 * NS_PER_MS);
	assert_in_range(summary.p50_ns, 4840000, 5160000);
	assert_in_range(summary.p99_ns, 193600000, 200000000);
	assert_int_equal(summary.max_ns, 200 * NS_PER_MS);
	assert_true(lengths->len <= 2 * FINE_BUCKETS);
}

static void an_earlier_windows_maximum_is_not_reported(void **state)
{
	g_autoptr(GArray) lengths = NULL;

	wait_lengths_add(&lengths, BUCKET_OF_5_MS, 3);
	assert_in_range(wait_lengths_summarize(lengths, NS_PER_SECOND).max_ns, 5000000, 5320000);
}

static void fold_many(bool one_process, unsigned expected_processes)
{
	const unsigned count = 3 * EXITED_THREADS_KEPT;
	uint64_t threads = 0, cpu_ns = 0;
	struct registry registry;

	registry_init(&registry);
	for (unsigned tid = 1; tid <= count; tid++) {
		struct traced_thread *thread = add_thread(&registry, one_process ? 1 : tid, tid);

		absorb(thread, START_NS + tid, tid, 0);
		registry_end_thread(&registry, thread, START_NS + tid);
	}
	assert_true(folding_is_due(&registry));
	assert_int_equal(folding_fold(&registry, UINT64_MAX), count - EXITED_THREADS_KEPT);
	assert_int_equal(registry.exited_threads, EXITED_THREADS_KEPT);
	assert_int_equal(registry.processes->len, expected_processes);
	assert_non_null(registry_thread(&registry, count));
	assert_null(registry_thread(&registry, 1));
	for (unsigned i = 0; i < registry.processes->len; i++) {
		const struct traced_process *process = registry.processes->pdata[i];

		for (unsigned j = 0; j < process->threads->len; j++) {
			const struct traced_thread *thread = process->threads->pdata[j];

			threads += MAX(thread->folded, 1);
			cpu_ns += thread->totals.state_ns[STATE_ON_CPU];
		}
	}
	assert_int_equal(threads, count);
	assert_int_equal(cpu_ns, (uint64_t)count * (count + 1) / 2);
	registry_clear(&registry);
}

static void folding_keeps_the_busiest_threads_and_all_the_time(void **state)
{
	fold_many(true, 1);
}

static void folding_bounds_exited_processes_too(void **state)
{
	fold_many(false, EXITED_THREADS_KEPT + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_past_the_edge_goes_to_the_next_window),
		cmocka_unit_test(a_guess_that_is_taken_back_never_goes_negative),
		cmocka_unit_test(buckets_wrap_without_loss),
		cmocka_unit_test(percentiles_are_within_a_step),
		cmocka_unit_test(an_earlier_windows_maximum_is_not_reported),
		cmocka_unit_test(folding_keeps_the_busiest_threads_and_all_the_time),
		cmocka_unit_test(folding_bounds_exited_processes_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
