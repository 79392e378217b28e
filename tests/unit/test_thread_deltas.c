/* From a thread's running totals to segments: nothing is counted twice, and faults are counted. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "live/thread_deltas.h"

#define START_NS 1000

static struct traced_thread *add_thread(struct registry *registry, uint32_t pid, uint32_t tid)
{
	struct thread_identity identity = {
		.key = tid, .process_key = pid, .pid = pid, .tid = tid, .start_ns = START_NS};

	return registry_add_thread(registry, &identity);
}

static void absorb(struct traced_thread *thread, uint64_t now, uint64_t cpu_ns, uint64_t sleep_ns)
{
	struct thread_record record = {
		.totals.state_ns = {[STATE_ON_CPU] = cpu_ns, [STATE_SLEEP] = sleep_ns},
		.open_cycle.end_ns = now,
	};

	thread_deltas_absorb(thread, &record);
}

/* Returns the correction that was counted. */
static uint64_t expect_window(struct traced_thread *thread, uint64_t start_ns, uint64_t end_ns,
			      uint64_t cpu_ns, uint64_t sleep_ns)
{
	struct trace_thread event = {};
	uint64_t correction_ns = thread_deltas_take(thread, start_ns, end_ns, &event);

	assert_int_equal(event.wall_ns, cpu_ns + sleep_ns);
	assert_int_equal(event.state_ns[STATE_ON_CPU], cpu_ns);
	assert_int_equal(event.state_ns[STATE_SLEEP], sleep_ns);
	return correction_ns;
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
	struct histogram sum = {};

	thread_deltas_absorb_histogram(&sum, &seen, &now);
	assert_int_equal(sum.buckets[0], 5);
	assert_int_equal(sum.count, 5);
	now.buckets[1] = 5; /* the entry that was taken back has come for real */
	thread_deltas_absorb_histogram(&sum, &seen, &now);
	assert_int_equal(sum.count, 5);
}

static void only_what_a_late_read_does_not_explain_is_a_correction(void **state)
{
	const uint64_t ms = NS_PER_MS;
	struct registry registry;
	struct traced_thread *thread;

	registry_init(&registry);
	thread = add_thread(&registry, 1, 1);
	absorb(thread, START_NS + 120 * ms, 120 * ms, 0);
	assert_int_equal(expect_window(thread, START_NS, START_NS + 100 * ms, 100 * ms, 0), 0);
	absorb(thread, START_NS + 200 * ms, 170 * ms, 0); /* the kernel's totals lack 30 ms */
	assert_int_equal(
		expect_window(thread, START_NS + 100 * ms, START_NS + 200 * ms, 100 * ms, 0),
		30 * ms);
	absorb(thread, START_NS + 300 * ms, 270 * ms, 0);
	assert_int_equal(
		expect_window(thread, START_NS + 200 * ms, START_NS + 300 * ms, 100 * ms, 0), 0);
	absorb(thread, START_NS + 400 * ms, 450 * ms, 0); /* now they have 50 ms too much */
	assert_true(expect_window(thread, START_NS + 300 * ms, START_NS + 400 * ms, 100 * ms, 0) >=
		    20 * ms);
	registry_clear(&registry);
}

static void a_record_clears_a_missed_snapshot(void **state)
{
	struct registry registry;
	struct traced_thread *thread;

	registry_init(&registry);
	thread = add_thread(&registry, 1, 1);
	thread->missed_snapshot = true;
	absorb(thread, 2000, 0, 1000);
	assert_false(thread->missed_snapshot);
	registry_clear(&registry);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_past_the_edge_goes_to_the_next_window),
		cmocka_unit_test(a_guess_that_is_taken_back_never_goes_negative),
		cmocka_unit_test(buckets_wrap_without_loss),
		cmocka_unit_test(only_what_a_late_read_does_not_explain_is_a_correction),
		cmocka_unit_test(a_record_clears_a_missed_snapshot),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
