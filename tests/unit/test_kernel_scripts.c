/* Short histories with known answers, played to the BPF programs as compiled for the host. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kernel/python.h"
#include "live/options.h"

enum {
	HOLDER,
	WAITER,
	THIRD
};

#define TIMER (-1)

static void start_running(int thread)
{
	kernel_wake(thread, TIMER);
	kernel_run(thread, 0);
}

/* HOLDER runs with the GIL, and all the other threads wait for it. */
static void contend(struct settings options, int thread_count)
{
	python_start(options, thread_count);
	start_running(HOLDER);
	python_take(HOLDER);
	for (int thread = WAITER; thread < thread_count; thread++) {
		start_running(thread);
		python_block(thread);
	}
}

static void time_out(int waiter)
{
	start_running(waiter);
	python_block(waiter);
}

/* The waiter then goes to sleep with the GIL, which closes its wait. */
static void hand_over(int from, int to)
{
	python_drop();
	kernel_wake(to, from);
	kernel_run(to, 0);
	python_take(to);
	kernel_sleep(to);
}

static struct thread_totals totals_of(int thread)
{
	return kernel_snapshot(thread).totals;
}

static uint64_t stopped_ns(int thread)
{
	return totals_of(thread).counters[sleep_counter(SLEEP_STOPPED)];
}

static void a_wait_that_a_debugger_interrupts_is_one_wait(void **state)
{
	struct settings options = HIST;

	options.stall_ns = 50 * MS;
	contend(options, 2);
	for (int round = 0; round < 200; round++) {
		kernel_advance(2 * MS);
		start_running(WAITER);
		kernel_stop(WAITER, KERNEL_PTRACE);
		kernel_advance(MS);
		start_running(WAITER);
		kernel_restart(WAITER);
		kernel_advance(2 * MS);
		time_out(WAITER);
	}
	hand_over(HOLDER, WAITER);
	assert_int_equal(totals_of(WAITER).gil_waits, 1);
	assert_int_equal(totals_of(WAITER).state_ns[STATE_GIL_WAIT], 800 * MS);
	assert_int_equal(stopped_ns(WAITER), 200 * MS);
	assert_int_equal(kernel.stalls, 1);
	assert_int_equal(kernel.last_stall.end_ns - kernel.last_stall.start_ns, SECOND);
	assert_int_equal(kernel.last_stall.hold_ns, SECOND);
	assert_int_equal(kernel.last_stall.holder_tags, 0);
}

static void assert_only_stopped(uint64_t waited_ns)
{
	struct thread_record waiter = kernel_snapshot(WAITER);

	assert_in_range(waiter.totals.state_ns[STATE_GIL_WAIT], 0, waited_ns);
	assert_in_range(waiter.totals.gil_wait_max_ns, 0, waited_ns);
	assert_in_range(stopped_ns(WAITER), 2 * SECOND, 2 * SECOND + waited_ns);
	assert_int_equal(stopped_ns(HOLDER), 2 * SECOND);
	assert_in_range(blame_of(HOLDER), 0, waited_ns);
	assert_int_equal(waiter.open_wait.start_ns, 0);
	assert_int_equal(kernel.stalls, 0);
}

static void a_long_stop_is_no_wait_and_no_blame(void **state)
{
	struct settings options = with_profile(HIST);

	options.stall_ns = 50 * MS;
	for (enum kernel_stop how = KERNEL_SIGSTOP; how <= KERNEL_FREEZE_V1; how++) {
		contend(options, 2);
		kernel_advance(2 * MS);
		kernel_stop(HOLDER, how);
		if (how == KERNEL_FREEZE_V1) {
			kernel_freeze_in_place(WAITER, true);
		} else {
			start_running(WAITER);
			kernel_stop(WAITER, how);
		}
		kernel_advance(2 * SECOND);
		assert_only_stopped(2 * MS);
		assert_int_equal(kernel_snapshot(HOLDER).open_cycle.tags, IN_HOLD);

		start_running(WAITER);
		kernel_restart(WAITER);
		start_running(HOLDER);
		kernel_advance(3 * MS);
		time_out(WAITER);
		kernel_sample(HOLDER);
		assert_int_equal(kernel.sample_tags, IN_HOLD);
		hand_over(HOLDER, WAITER);
		assert_only_stopped(5 * MS);
		assert_int_equal(totals_of(WAITER).gil_waits, 1);
		assert_true(blame_of(HOLDER) >= 3 * MS);
	}
}

static void waiting_for_a_holder_that_alone_is_stopped_is_a_wait(void **state)
{
	contend(with_profile(HIST), 2);
	kernel_stop(HOLDER, KERNEL_PTRACE);
	kernel_advance(SECOND);
	start_running(HOLDER);
	hand_over(HOLDER, WAITER);
	assert_int_equal(totals_of(WAITER).gil_wait_max_ns, SECOND);
	assert_int_equal(blame_of(HOLDER), SECOND);
}

static void a_thread_may_be_stopped_before_tracing(void **state)
{
	for (enum kernel_stop how = KERNEL_SIGSTOP; how <= KERNEL_FREEZE_V1; how++) {
		kernel_boot(with_profile(HIST), 2);
		kernel_set_python();
		start_running(WAITER);
		python_block(WAITER);
		start_running(WAITER);
		kernel_stop(WAITER, how);
		kernel_snapshot(WAITER);
		kernel_advance(SECOND);
		assert_int_equal(stopped_ns(WAITER), SECOND);
		assert_int_equal(totals_of(WAITER).state_ns[STATE_GIL_WAIT], 0);
	}
	kernel_freeze_in_place(WAITER, false);
	kernel_advance(DAY);
	assert_in_range(stopped_ns(WAITER), 0, SECOND);
}

static void blame_outlasts_the_packed_sum(void **state)
{
	static const uint64_t lengths[] = {4 * 3600 * SECOND, DAY, 400 * DAY, 7 * MS};
	uint64_t total_ns = 0;

	contend(with_profile(HIST), KERNEL_THREADS);
	for (size_t i = 0; i < sizeof(lengths) / sizeof(lengths[0]); i++) {
		kernel_sleep(HOLDER);
		kernel_advance(lengths[i]);
		total_ns += lengths[i] * (KERNEL_THREADS - 1);
		assert_int_equal(blame_of(HOLDER), total_ns);
		start_running(HOLDER);
	}
}

static void a_holder_that_outruns_the_waiter_is_blamed(void **state)
{
	contend(with_profile(HIST), 2);
	for (int round = 0; round < 10; round++) {
		kernel_advance(40 * US);
		python_drop();
		kernel_wake(WAITER, HOLDER);
		python_take(HOLDER);
		kernel_advance(60 * US);
		kernel_run(WAITER, 10 * US);
		python_block(WAITER);
	}
	kernel_sample(HOLDER);
	assert_int_equal(kernel.sample_tags, IN_HOLD | IN_RETAKES);
	assert_int_equal(totals_of(WAITER).state_ns[STATE_GIL_WAIT], 900 * US);
	assert_int_equal(blame_of(HOLDER), 900 * US);
	assert_int_equal(totals_of(WAITER).free_gil_ns, 0);
}

static void a_hold_is_long_only_after_a_request(void **state)
{
	contend(with_profile(HIST), 2);
	GIL->head.interval_us = 10;
	kernel_advance(MS);
	time_out(WAITER);
	kernel_sample(HOLDER);
	assert_int_equal(kernel.sample_tags, IN_HOLD);
	kernel_advance(30 * MS);
	kernel_sample(HOLDER);
	assert_int_equal(kernel.sample_tags, IN_HOLD | IN_LONG_HOLD);
	assert_int_equal(kernel_snapshot(WAITER).switch_interval_us, 10);

	contend(with_profile(HIST), 2);
	kernel_wake(WAITER, TIMER); /* and it gets no CPU */
	kernel_advance(30 * MS);
	kernel_sample(HOLDER);
	assert_int_equal(kernel.sample_tags, IN_HOLD);
}

static void work_without_the_gil_separates_two_waits(void **state)
{
	contend(HIST, 3);
	kernel_advance(MS);
	python_drop();
	start_running(WAITER);
	python_take(WAITER);
	for (int turn = 0; turn < 6; turn++) {
		int taker = turn % 2 ? HOLDER : THIRD, other = turn % 2 ? THIRD : HOLDER;

		kernel_advance(5 * MS);
		start_running(taker);
		python_take(taker);
		python_block(other);
	}
	python_block(WAITER);
	kernel_advance(2 * MS);
	hand_over(HOLDER, WAITER);
	assert_int_equal(totals_of(WAITER).gil_waits, 2);
	assert_int_equal(kernel_snapshot(WAITER).histograms[HISTOGRAM_GIL_WAIT].total_ns, 3 * MS);
}

static void interrupts_are_cpu_time_and_steal_is_not(void **state)
{
	python_start(HIST, 1);
	kernel.irq_time_accounting = true;
	start_running(HOLDER);
	kernel_advance(10 * MS);
	kernel_interrupt(HOLDER, 3 * MS);
	kernel_steal(HOLDER, MS);
	for (int switched = 0; switched < 2; switched++) {
		assert_int_equal(totals_of(HOLDER).state_ns[STATE_ON_CPU], 9 * MS);
		assert_int_equal(totals_of(HOLDER).state_ns[STATE_RUN_QUEUE], MS);
		if (!switched)
			kernel_sleep(HOLDER);
	}
}

static uint64_t gap_ns(int thread)
{
	return totals_of(thread).counters[COUNTER_GIL_GAP_NS];
}

static void expect_gap_until_the_interpreter_is_found(struct settings options)
{
	kernel_boot(options, 3);
	for (int thread = HOLDER; thread <= THIRD; thread++) {
		kernel_snapshot(thread);
		start_running(thread);
	}
	kernel_futex_wait(HOLDER, &kernel.memory.lock, false);
	kernel_futex_wait(THIRD, &kernel.memory.lock, true);
	python_block(WAITER);
	kernel_advance(5 * MS);
	start_running(WAITER);
	python_block_in_forced_switch(WAITER);
	kernel_advance(MS);
	time_out(WAITER);
	kernel_advance(MS);
	assert_int_equal(gap_ns(WAITER), 7 * MS);
	assert_int_equal(gap_ns(HOLDER), 0);

	kernel_set_python();
	time_out(WAITER);
	kernel_advance(SECOND);
	assert_int_equal(gap_ns(WAITER), 7 * MS);
	assert_int_equal(totals_of(WAITER).state_ns[STATE_GIL_WAIT], SECOND);
	assert_int_equal(gap_ns(THIRD), 0);
}

static void waits_before_the_interpreter_is_found_are_a_gap(void **state)
{
	expect_gap_until_the_interpreter_is_found(HIST);
}

static void a_gil_histogram_alone_counts_the_gap_too(void **state)
{
	const struct session_options hist = {.histograms = 1 << HISTOGRAM_GIL_WAIT,
					     .histogram_unit_ns = NS_PER_US,
					     .histograms_only = true};
	struct settings options = session_options_capture(&hist).settings;

	options.scope = HIST.scope;
	expect_gap_until_the_interpreter_is_found(options);
}

static struct settings in_cgroup(void)
{
	struct settings options = with_profile(HIST);

	options.scope = SCOPE_CGROUP;
	return options;
}

static void a_waiter_that_leaves_the_cgroup_is_not_counted(void **state)
{
	contend(in_cgroup(), 2);
	kernel_sleep(HOLDER);
	kernel_advance(MS);
	kernel_move_cgroup(WAITER, false);
	assert_int_equal(kernel_snapshot(WAITER).kind, EVENT_THREAD_EXIT);
	kernel_advance(SECOND);
	assert_int_equal(blame_of(HOLDER), MS);
}

static void a_process_that_returns_to_the_cgroup_is_new(void **state)
{
	struct thread_identity before, after;

	contend(in_cgroup(), 2);
	before = kernel_snapshot(WAITER).identity;
	kernel_move_cgroup(HOLDER, false);
	kernel_snapshot(HOLDER);
	kernel_move_cgroup(HOLDER, true);
	/* The iterator has not seen this thread outside. */
	assert_int_equal(kernel_snapshot(WAITER).kind, EVENT_THREAD_EXIT);
	kernel_advance(SECOND);
	kernel_set_python();
	after = kernel_snapshot(WAITER).identity;
	assert_int_not_equal(after.key, before.key);
	assert_int_not_equal(after.process_key, before.process_key);
	assert_int_not_equal(after.image, before.image);
	assert_int_equal(kernel_snapshot(HOLDER).identity.image, after.image);
	kernel_advance(MS);
	kernel_sample(HOLDER);
	assert_int_equal(blame_of(HOLDER), MS);
}

static void a_thread_without_memory_is_counted_and_traced_later(void **state)
{
	kernel_boot(HIST, 1);
	kernel.out_of_memory = true;
	assert_int_equal(kernel_snapshot(HOLDER).identity.key, 0);
	assert_int_equal(kernel_losses(LOSS_THREADS), 1);
	kernel.out_of_memory = false;
	assert_int_equal(kernel_snapshot(HOLDER).kind, EVENT_THREAD_SNAPSHOT);
}

static void a_missing_switch_out_is_counted(void **state)
{
	contend(HIST, 2);
	start_running(WAITER);
	kernel.hide_next_switch = true;
	python_block(WAITER);
	assert_int_equal(kernel_losses(LOSS_SWITCHES), 0);
	start_running(WAITER);
	assert_int_equal(kernel_losses(LOSS_SWITCHES), 1);
}

static void gils_past_the_limit_are_counted(void **state)
{
	python_start(HIST, 2);
	for (int i = 1; i < KERNEL_GILS; i++) {
		struct fake_gil *gil = &kernel.memory.gils[i];

		kernel.memory.tstates[HOLDER] = (uint64_t)kernel.memory.interpreters[i];
		kernel.memory.tstates[WAITER] = kernel.memory.tstates[HOLDER];
		gil->head.last_holder = kernel_tstate(HOLDER);
		gil->head.locked = true;
		start_running(WAITER);
		kernel_futex_wait(WAITER, &gil->cond[COND_FUTEX], true);
		kernel_advance(MS);
		assert_int_equal(kernel_losses(LOSS_GILS),
				 i < GILS_PER_PROCESS ? 0 : i - GILS_PER_PROCESS + 1);
	}
	assert_int_equal(totals_of(WAITER).state_ns[STATE_GIL_WAIT], (KERNEL_GILS - 1) * MS);
}

static void switch_holder_out(void)
{
	kernel_sleep(HOLDER);
}

static void a_copy_that_races_a_switch_is_made_again_or_counted(void **state)
{
	contend(HIST, 1);
	kernel_advance(MS);
	kernel.before_next_copy = switch_holder_out;
	assert_int_equal(kernel_snapshot(HOLDER).on_cpu, false);
	assert_int_equal(kernel_losses(LOSS_TORN_SNAPSHOTS), 0);
	kernel_stall_in_switch(HOLDER);
	kernel_snapshot(HOLDER);
	assert_int_equal(kernel_losses(LOSS_TORN_SNAPSHOTS), 1);
}

static void profiles_timelines_and_stalls_switch_on_independently(void **state)
{
	for (int choice = 0; choice < 8; choice++) {
		struct settings options = HIST;

		options.exact = true;
		options.profile = choice & 1;
		options.timeline = choice & 2 ? SPANS_ALL : SPANS_NONE;
		options.stall_ns = choice & 4 ? 50 * MS : 0;
		contend(options, 2);
		kernel_sleep(HOLDER);
		kernel_advance(100 * MS);
		start_running(HOLDER);
		kernel_sample(HOLDER);
		hand_over(HOLDER, WAITER);
		kernel_sleep(HOLDER);

		assert_int_equal(totals_of(WAITER).state_ns[STATE_GIL_WAIT], 100 * MS);
		assert_int_equal(kernel.weighed_blame, options.profile ? 100 * MS + 1 : 0);
		assert_int_equal(kernel.off_cpu_blame_ns[HOLDER], options.timeline ? 100 * MS : 0);
		assert_int_equal(kernel.sample_tags & IN_HOLD, options.timeline ? IN_HOLD : 0);
		assert_int_equal(kernel.stalls, options.stall_ns != 0);
	}
}

/* `from` wants the GIL back at once. */
static void swap_after(uint64_t held_ns, int from, int to)
{
	kernel_advance(held_ns);
	python_drop();
	kernel_wake(to, from);
	kernel_run(to, 0);
	python_take(to);
	python_block(from);
}

static bool is_sampled_in_gc(int thread)
{
	kernel_sample(thread);
	assert_true(kernel.sample_tags & IN_HOLD);
	return kernel.sample_tags & IN_GC;
}

static void check_that_only_the_collector_is_tagged(void)
{
	python_set_collecting(true);
	assert_true(is_sampled_in_gc(HOLDER));
	swap_after(5 * US, HOLDER, WAITER);
	assert_false(is_sampled_in_gc(WAITER));
	swap_after(MS, WAITER, HOLDER);
	assert_true(is_sampled_in_gc(HOLDER));
	python_set_collecting(false);
	assert_false(is_sampled_in_gc(HOLDER));
}

static void a_finalizer_that_drops_the_gil_makes_no_other_thread_a_collector(void **state)
{
	contend(with_profile(HIST), 2);
	check_that_only_the_collector_is_tagged();
}

static void over_the_budget_spot_checks_find_such_finalizers(void **state)
{
	contend(with_profile(HIST), 2);
	kernel_set_threshold(10 * MS);
	swap_after(5 * US, HOLDER, WAITER);
	swap_after(5 * US, WAITER, HOLDER);

	python_set_collecting(true);
	swap_after(5 * US, HOLDER, WAITER);
	swap_after(MS, WAITER, HOLDER);
	swap_after(5 * US, HOLDER, WAITER);
	assert_false(is_sampled_in_gc(WAITER));
	swap_after(5 * US, WAITER, HOLDER);
	kernel_advance(5 * MS);
	time_out(WAITER);
	assert_true(is_sampled_in_gc(HOLDER));
	python_set_collecting(false);
	assert_false(is_sampled_in_gc(HOLDER));

	for (int collection = 0; collection < 20; collection++)
		check_that_only_the_collector_is_tagged();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(profiles_timelines_and_stalls_switch_on_independently),
		cmocka_unit_test(a_wait_that_a_debugger_interrupts_is_one_wait),
		cmocka_unit_test(a_long_stop_is_no_wait_and_no_blame),
		cmocka_unit_test(waiting_for_a_holder_that_alone_is_stopped_is_a_wait),
		cmocka_unit_test(a_thread_may_be_stopped_before_tracing),
		cmocka_unit_test(blame_outlasts_the_packed_sum),
		cmocka_unit_test(a_holder_that_outruns_the_waiter_is_blamed),
		cmocka_unit_test(a_hold_is_long_only_after_a_request),
		cmocka_unit_test(a_finalizer_that_drops_the_gil_makes_no_other_thread_a_collector),
		cmocka_unit_test(over_the_budget_spot_checks_find_such_finalizers),
		cmocka_unit_test(work_without_the_gil_separates_two_waits),
		cmocka_unit_test(interrupts_are_cpu_time_and_steal_is_not),
		cmocka_unit_test(waits_before_the_interpreter_is_found_are_a_gap),
		cmocka_unit_test(a_gil_histogram_alone_counts_the_gap_too),
		cmocka_unit_test(a_waiter_that_leaves_the_cgroup_is_not_counted),
		cmocka_unit_test(a_process_that_returns_to_the_cgroup_is_new),
		cmocka_unit_test(a_thread_without_memory_is_counted_and_traced_later),
		cmocka_unit_test(a_missing_switch_out_is_counted),
		cmocka_unit_test(gils_past_the_limit_are_counted),
		cmocka_unit_test(a_copy_that_races_a_switch_is_made_again_or_counted),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
