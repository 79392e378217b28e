/* The timing of an event loop's steps, and the frames that tell a step from other work. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "core/loop_step.h"
#include "resolve/loop_frames.h"

#define MS NS_PER_MS
#define THRESHOLD_NS (20 * MS)
#define SAMPLE_PERIOD_NS (10 * MS + 101 * NS_PER_US)

enum {
	IDLE_STACK = 100,
	SLEEP_STACK,
	COMPUTE_STACK,
	OTHER_STACK
};

/* A thread as the hooks would see it. */
struct simulation {
	struct loop_watch watch;
	uint64_t now, cpu_ns, version;
	unsigned walks;
	unsigned long_steps; /* but those of the idle loop */
	struct loop_step last;
};

static void observe(struct simulation *thread, enum loop_sight sight)
{
	struct loop_observation seen = {thread->version, thread->now, thread->cpu_ns, sight};
	struct loop_step ended = {};

	if (loop_observe(&thread->watch, &seen, THRESHOLD_NS, &ended) &&
	    ended.stack != IDLE_STACK) {
		thread->long_steps++;
		thread->last = ended;
	}
}

static void compute(struct simulation *thread, uint64_t ns, uint64_t stack)
{
	while (ns) {
		uint64_t slice = MIN(ns, SAMPLE_PERIOD_NS - thread->cpu_ns % SAMPLE_PERIOD_NS);

		ns -= slice;
		thread->now += slice;
		thread->cpu_ns += slice;
		if (thread->cpu_ns % SAMPLE_PERIOD_NS)
			continue;
		observe(thread, SEEN_RUNNING);
		if (loop_wants_stack(&thread->watch, THRESHOLD_NS)) {
			loop_vote(&thread->watch, &thread->watch.running, stack);
			thread->walks++;
		}
	}
}

static void sleep_at(struct simulation *thread, uint64_t ns, uint64_t stack)
{
	observe(thread, stack == IDLE_STACK ? SEEN_POLLING : SEEN_ASLEEP);
	thread->now += ns;
	if (thread->watch.sleeping)
		loop_end_sleep(&thread->watch, thread->now, ns, stack, THRESHOLD_NS);
}

static void short_steps(struct simulation *thread, int count, uint64_t ns)
{
	for (int i = 0; i < count; i++) {
		thread->version++;
		compute(thread, ns, OTHER_STACK);
		thread->version++;
	}
}

static struct simulation idle_loop(void)
{
	struct simulation thread = {.now = NS_PER_SECOND, .version = 7};

	sleep_at(&thread, 100 * MS, IDLE_STACK);
	return thread;
}

static void assert_near(uint64_t value, uint64_t truth, uint64_t tolerance)
{
	assert_in_range(value, truth - tolerance, truth + tolerance);
}

static void test_busy_loop_has_no_long_step(void **state)
{
	struct simulation thread = idle_loop();

	short_steps(&thread, 5000, MS);
	short_steps(&thread, 500, 9 * MS);
	sleep_at(&thread, MS, IDLE_STACK);
	assert_int_equal(thread.long_steps, 0);
	assert_int_equal(thread.walks, 0);
}

static void test_step_of_an_idle_loop_is_timed_closely(void **state)
{
	struct simulation thread = idle_loop();
	uint64_t start_ns = thread.now;

	short_steps(&thread, 1, 73 * MS);
	sleep_at(&thread, MS, IDLE_STACK);
	assert_int_equal(thread.long_steps, 1);
	assert_near(thread.last.start_ns, start_ns, MS / 5);
	assert_near(thread.last.end_ns, start_ns + 73 * MS, MS / 5);
}

static void test_steps_of_a_busy_loop_are_timed_without_bias(void **state)
{
	struct simulation thread = idle_loop();
	uint64_t computed_ns = 0, blocked_ns = 0;

	for (int i = 0; i < 200; i++) {
		short_steps(&thread, 1, 50 * MS);
		short_steps(&thread, 23 + i % 7, MS);
		assert_near(thread.last.own_ns, 50 * MS, SAMPLE_PERIOD_NS);
		computed_ns += thread.last.own_ns;

		thread.version++;
		sleep_at(&thread, 50 * MS, SLEEP_STACK);
		thread.version++;
		short_steps(&thread, 29 + i % 5, MS);
		blocked_ns += thread.last.own_ns;
	}
	assert_int_equal(thread.long_steps, 400);
	assert_near(computed_ns / 200, 50 * MS, MS);
	assert_near(blocked_ns / 200, 50 * MS, 3 * MS);
}

static void test_waiting_for_a_cpu_makes_no_step_long(void **state)
{
	struct simulation thread = idle_loop();

	thread.version++;
	sleep_at(&thread, MS, SLEEP_STACK);
	thread.now += NS_PER_SECOND;
	sleep_at(&thread, MS, SLEEP_STACK);
	thread.version++;
	sleep_at(&thread, MS, IDLE_STACK);
	assert_int_equal(thread.long_steps, 0);
}

static void test_stack_is_where_most_of_the_step_went(void **state)
{
	struct simulation thread = idle_loop();

	thread.version++;
	compute(&thread, 30 * MS, OTHER_STACK);
	compute(&thread, 300 * MS, COMPUTE_STACK);
	compute(&thread, 60 * MS, OTHER_STACK);
	sleep_at(&thread, 100 * MS, SLEEP_STACK);
	thread.version += 2;
	compute(&thread, 40 * MS, COMPUTE_STACK);
	assert_int_equal(thread.last.stack, COMPUTE_STACK);

	for (int i = 0; i < 200; i++)
		sleep_at(&thread, MS, SLEEP_STACK);
	thread.version++;
	sleep_at(&thread, MS, IDLE_STACK);
	assert_int_equal(thread.long_steps, 2);
	assert_int_equal(thread.last.stack, SLEEP_STACK);
}

static void test_a_sample_as_the_step_winds_up_does_not_name_it(void **state)
{
	for (unsigned samples = 4; samples < 20; samples++) {
		struct simulation thread = idle_loop();

		thread.version++;
		compute(&thread, samples * SAMPLE_PERIOD_NS - NS_PER_US, COMPUTE_STACK);
		thread.watch.running.lead_ns = 0; /* as when its samples were at many lines */
		compute(&thread, 2 * NS_PER_US, OTHER_STACK);
		thread.version++;
		sleep_at(&thread, MS, IDLE_STACK);
		assert_int_equal(thread.last.stack, COMPUTE_STACK);
	}
}

static void test_a_thread_that_loses_its_state_has_not_switched(void **state)
{
	struct simulation thread = {.now = NS_PER_SECOND, .version = FIRST_CONTEXT_VERSION};

	sleep_at(&thread, 100 * MS, SLEEP_STACK);
	thread.version = 0;
	observe(&thread, SEEN_RUNNING);
	assert_false(thread.watch.switches);
}

static void test_plain_threads_cost_few_walks(void **state)
{
	struct simulation plain = {.now = 1, .version = FIRST_CONTEXT_VERSION};
	struct simulation under_context = {.now = 1, .version = FIRST_CONTEXT_VERSION + 1};

	compute(&plain, 3600 * NS_PER_SECOND, COMPUTE_STACK);
	compute(&under_context, 3600 * NS_PER_SECOND, COMPUTE_STACK);
	assert_int_equal(plain.walks, 0);
	assert_in_range(under_context.walks, 1, 100);
	assert_false(under_context.watch.switches);
}

/* `frames` is "file:function" for each frame from the root; "async " marks a coroutine. */
static enum loop_place place_of(const char *frames)
{
	struct stack_table *stacks = stack_table_new();
	g_auto(GStrv) names = g_strsplit(frames, ";", 0);
	uint32_t stack = EMPTY_STACK;
	enum loop_place place;

	for (char **name = names; *name; name++) {
		g_auto(GStrv) parts = g_strsplit(*name, ":", 2);

		stack = !parts[1] ? stack_push_label(stacks, stack, label_named(parts[0]))
				  : stack_push(stacks, stack,
					       &(struct frame){.file = parts[0],
							       .function = parts[1],
							       .coroutine = g_str_has_prefix(
								       parts[1], "async ")});
	}
	place = loop_place_of(stacks, stack);
	stack_table_free(stacks);
	return place;
}

#define ASYNCIO                                                                                    \
	"app.py:<module>;/lib/asyncio/runners.py:Runner.run;"                                      \
	"/lib/asyncio/base_events.py:BaseEventLoop._run_once;"
#define UVLOOP "app.py:<module>;/lib/uvloop/__init__.py:run;/lib/asyncio/runners.py:Runner.run"

static void test_frames_of_a_step(void **state)
{
	assert_int_equal(place_of(ASYNCIO "asyncio/events.py:Handle._run;app.py:tick"),
			 LOOP_IN_STEP);
	assert_int_equal(place_of(UVLOOP ";app.py:async view;app.py:query"), LOOP_IN_STEP);
	assert_int_equal(place_of(UVLOOP ";app.py:data_received"), LOOP_IN_STEP);
	assert_int_equal(place_of("/lib/gevent/baseserver.py:_handle;app.py:view"), LOOP_IN_STEP);
	assert_int_equal(place_of("/lib/gevent/hub.py:Hub.run;app.py:on_timer"), LOOP_IN_STEP);
	assert_int_equal(place_of("/lib/sqlalchemy/orm/session.py:execute"), LOOP_IN_STEP);
}

static void test_frames_of_other_work(void **state)
{
	assert_int_equal(place_of(ASYNCIO "/lib/selectors.py:select"), LOOP_OUTSIDE);
	assert_int_equal(place_of(UVLOOP), LOOP_OUTSIDE);
	assert_int_equal(place_of("threading.py:_bootstrap;/lib/anyio/_asyncio.py:run;app.py:view"),
			 LOOP_OUTSIDE);
	assert_int_equal(place_of("app.py:<module>;/lib/myasyncio/events.py:_run"), LOOP_UNMARKED);
	assert_int_equal(place_of("[truncated];/lib/sqlalchemy/orm/session.py:execute"),
			 LOOP_UNMARKED);
	assert_int_equal(place_of("/lib/gevent/hub.py:Hub.run"), LOOP_OUTSIDE);
	assert_int_equal(place_of("/lib/gevent/threadpool.py:run;app.py:job"), LOOP_OUTSIDE);
	assert_int_equal(place_of("[lost]"), LOOP_OUTSIDE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_busy_loop_has_no_long_step),
		cmocka_unit_test(test_step_of_an_idle_loop_is_timed_closely),
		cmocka_unit_test(test_steps_of_a_busy_loop_are_timed_without_bias),
		cmocka_unit_test(test_waiting_for_a_cpu_makes_no_step_long),
		cmocka_unit_test(test_stack_is_where_most_of_the_step_went),
		cmocka_unit_test(test_a_sample_as_the_step_winds_up_does_not_name_it),
		cmocka_unit_test(test_a_thread_that_loses_its_state_has_not_switched),
		cmocka_unit_test(test_plain_threads_cost_few_walks),
		cmocka_unit_test(test_frames_of_a_step),
		cmocka_unit_test(test_frames_of_other_work),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
