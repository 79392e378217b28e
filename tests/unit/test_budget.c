/* The budget and the draw of short stops, on a simulated clock. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sys/cdefs.h>

#include "walk/budget.h"
#include "walk/draw.h"

#define READS_PER_WALK 50
#define WALKS_PER_SECOND (1000 * BUDGET_READS_PER_MS / READS_PER_WALK)

struct simulation {
	struct walk_budget budget;
	struct stop_draw draw;
	uint64_t now;
};

/* Stops of one length, begun at an even rate for whole seconds. Returns the walks a second. */
static uint64_t run(struct simulation *s, uint64_t seconds, uint64_t per_second, uint64_t length_ns)
{
	uint64_t walks = 0;

	for (uint64_t i = 0; i < seconds * per_second; i++) {
		s->now += NS_PER_SECOND / per_second;
		draw_begin(&s->draw, s->budget.threshold_ns, true);
		draw_end(&s->draw, length_ns, 0);
		if (draw_has_weight(&s->draw)) {
			budget_spend(&s->budget, READS_PER_WALK, s->now, true);
			walks++;
		}
	}
	return walks / seconds;
}

static void nothing_is_sampled_under_the_budget_or_in_a_short_burst(void **state)
{
	struct simulation s = {.now = NS_PER_SECOND};

	for (int i = 0; i < 5; i++) {
		assert_int_equal(run(&s, 10, WALKS_PER_SECOND / 2, 10), WALKS_PER_SECOND / 2);
		assert_int_equal(run(&s, 1, WALKS_PER_SECOND * 2, 10), WALKS_PER_SECOND * 2);
	}
	assert_int_equal(s.budget.threshold_ns | s.budget.highest_threshold_ns, 0);
}

static void the_threshold_follows_the_load_up_and_back_to_zero(void **state)
{
	struct simulation s = {.now = NS_PER_SECOND};
	uint64_t ideal_ns = 50000 * (100 * NS_PER_US) / WALKS_PER_SECOND;

	run(&s, 1, 50000, 100 * NS_PER_US);
	assert_in_range(run(&s, 5, 50000, 100 * NS_PER_US), WALKS_PER_SECOND * 9 / 10,
			WALKS_PER_SECOND * 11 / 10);
	assert_in_range(s.budget.threshold_ns, ideal_ns * 3 / 4, ideal_ns * 4 / 3);
	run(&s, 5, 50, 10 * NS_PER_MS);
	assert_int_equal(s.budget.threshold_ns, 0);
	assert_in_range(s.budget.highest_threshold_ns, ideal_ns, ideal_ns * 2);
}

static void a_stop_of_fifty_milliseconds_is_always_exact(void **state)
{
	struct simulation s = {.now = NS_PER_SECOND};

	assert_int_equal(run(&s, 3, 20000, 50 * NS_PER_MS), 20000);
	assert_int_equal(s.budget.threshold_ns, 50 * NS_PER_MS);
	assert_false(draw_is_short(&s.draw));
}

static void assert_near(uint64_t estimate, uint64_t truth)
{
	assert_in_range(estimate, truth - truth / 50, truth + truth / 50);
}

static void check_estimates(uint64_t sleep_ns, uint64_t queue_ns, uint64_t blame_ns, bool has_waker)
{
	const uint64_t stops = 2000000, length_ns = sleep_ns + queue_ns;
	struct stop_draw draw = {};
	struct weight sum = {};

	for (uint64_t i = 0; i < stops; i++) {
		struct weight weight = {.blame = blame_ns};
		bool waker_walked;

		weight.state_ns[STATE_SLEEP] = sleep_ns;
		weight.state_ns[STATE_RUN_QUEUE] = queue_ns;
		draw_begin(&draw, NS_PER_MS, true);
		waker_walked = has_waker && draw_wake(&draw, sleep_ns);
		draw_end(&draw, length_ns, blame_ns);
		if (!draw_has_weight(&draw)) {
			assert_false(waker_walked);
			continue;
		}
		draw_scale_weight(&draw, length_ns, &weight);
		assert_true(waker_walked || !has_waker || !weight.state_ns[STATE_SLEEP]);
		for (int state = 0; state < STATE_COUNT; state++)
			sum.state_ns[state] += weight.state_ns[state];
		sum.blame += weight.blame;
		sum.count += weight.count;
	}
	assert_near(sum.state_ns[STATE_SLEEP], stops * sleep_ns);
	assert_near(sum.state_ns[STATE_RUN_QUEUE], stops * queue_ns);
	assert_near(sum.blame, stops * blame_ns);
	assert_near(sum.count, stops);
}

static void every_amount_is_estimated_without_bias(void **state)
{
	check_estimates(20 * NS_PER_US, 5 * NS_PER_US, 0, false);
	check_estimates(600 * NS_PER_US, 100 * NS_PER_US, 0, false);
	check_estimates(0, 10 * NS_PER_US, 70 * NS_PER_US, false);
	check_estimates(30 * NS_PER_US, 300 * NS_PER_US, 0, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_is_sampled_under_the_budget_or_in_a_short_burst),
		cmocka_unit_test(the_threshold_follows_the_load_up_and_back_to_zero),
		cmocka_unit_test(a_stop_of_fifty_milliseconds_is_always_exact),
		cmocka_unit_test(every_amount_is_estimated_without_bias),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
