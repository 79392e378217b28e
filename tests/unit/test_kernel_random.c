/*
 * Plays seeded random histories of threads that share a GIL to the BPF programs. A model that knows
 * what each thread is really doing adds up the time by itself, and the two must agree.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "kernel/python.h"

#define SEEDS 40
#define MOVES 1500
#define NOBODY (-1)
#define LONG_STOP (10 * MS)

enum place {
	RUNNING,
	QUEUED,
	ASLEEP,
	STOPPED
};

struct model_thread {
	enum place place;
	bool waiting;
	uint64_t place_since_ns;
	uint64_t wait_start_ns;
	uint64_t state_ns[STATE_COUNT];
	uint64_t stopped_ns;
	uint64_t waits;
	uint64_t wait_lengths_ns;
	uint64_t blame_ns;
};

struct variant {
	bool profile;
	bool days;
	bool missed_switches;
};

static struct {
	struct variant variant;
	guint32 seed;
	GRand *random;
	struct model_thread threads[KERNEL_THREADS];
	int count;
	int holder;
	uint64_t free_ns;
	uint64_t doubtful_ns; /* waiting in the moments around a hand-over */
} model;

static int below(int limit)
{
	return g_rand_int_range(model.random, 0, limit);
}

static enum thread_state state_of(const struct model_thread *thread)
{
	if (thread->place == RUNNING)
		return STATE_ON_CPU;
	if (thread->waiting && thread->place != STOPPED)
		return STATE_GIL_WAIT;
	return thread->place == QUEUED ? STATE_RUN_QUEUE : STATE_SLEEP;
}

/* Returns how much was waited for the GIL meanwhile. */
static uint64_t pass(uint64_t ns)
{
	uint64_t waited_ns = 0;

	kernel_advance(ns);
	for (struct model_thread *each = model.threads; each < model.threads + model.count;
	     each++) {
		each->state_ns[state_of(each)] += ns;
		each->stopped_ns += each->place == STOPPED ? ns : 0;
		waited_ns += state_of(each) == STATE_GIL_WAIT ? ns : 0;
	}
	*(model.holder == NOBODY ? &model.free_ns : &model.threads[model.holder].blame_ns) +=
		waited_ns;
	return waited_ns;
}

static void moment(void)
{
	model.doubtful_ns += pass(1 + below(2 * US));
}

static void set_place(int id, enum place place)
{
	model.threads[id].place = place;
	model.threads[id].place_since_ns = kernel.now;
}

static void wake(int id, int waker)
{
	kernel_wake(id, waker);
	set_place(id, QUEUED);
}

/* The last microseconds before a switch-in are CPU time to the kernel, and so to the model. */
static void run(int id)
{
	uint64_t latency_ns = model.variant.missed_switches ? 0 : below(20 * US);

	pass(below(200 * US));
	set_place(id, RUNNING);
	model.doubtful_ns += pass(latency_ns) + latency_ns;
	kernel.hide_next_switch = model.variant.missed_switches && !below(4);
	kernel_run(id, latency_ns);
}

static void block(int id, void (*how)(int))
{
	struct model_thread *thread = &model.threads[id];

	moment();
	if (!thread->waiting)
		thread->wait_start_ns = kernel.now;
	thread->waiting = true;
	how(id);
	set_place(id, ASLEEP);
}

static int find(enum place place, bool waiting)
{
	for (int step = 0, first = below(model.count); step < model.count; step++) {
		int id = (first + step) % model.count;

		if (model.threads[id].place == place && model.threads[id].waiting == waiting)
			return id;
	}
	return NOBODY;
}

static void take(int id)
{
	struct model_thread *thread = &model.threads[id];

	thread->waits += thread->waiting;
	thread->wait_lengths_ns += thread->waiting ? kernel.now - thread->wait_start_ns : 0;
	thread->waiting = false;
	python_take(id);
	model.holder = id;
}

/* A waiter's time-out. One comes in each hold here, so that the log misses no hand-over. */
static void retry(void)
{
	int id = find(ASLEEP, true);

	if (id == NOBODY)
		return;
	wake(id, NOBODY);
	run(id);
	block(id, python_block);
}

static void go_to_sleep(int id)
{
	moment();
	kernel_sleep(id);
	set_place(id, ASLEEP);
}

static void preempt(int id)
{
	moment();
	kernel_preempt(id);
	set_place(id, QUEUED);
}

/* The holder drops the GIL and takes it back before the waiter that it woke can run. */
static void retake(int holder, int waiter)
{
	python_drop();
	wake(waiter, holder);
	moment();
	python_take(holder);
	run(waiter);
	block(waiter, python_block);
}

static void release(int holder, int waiter, bool forced)
{
	python_drop();
	model.holder = NOBODY;
	if (waiter != NOBODY)
		wake(waiter, holder);
	if (forced)
		block(holder, python_block_in_forced_switch);
	else if (waiter == NOBODY || below(2))
		go_to_sleep(holder);
	if (waiter == NOBODY)
		return;
	run(waiter);
	take(waiter);
	if (forced) {
		wake(holder, waiter);
		run(holder);
		block(holder, python_block);
	} else {
		retry();
	}
}

static void stop(int id)
{
	if (model.threads[id].place == ASLEEP)
		wake(id, NOBODY);
	if (model.threads[id].place == QUEUED)
		run(id);
	moment();
	kernel_stop(id, below(KERNEL_FREEZE_V2 + 1));
	set_place(id, STOPPED);
}

/* A stopped waiter is continued before the GIL changes hands, for the log's sake again. */
static void resume(int id)
{
	struct model_thread *thread = &model.threads[id];
	uint64_t since_ns = thread->place_since_ns;

	wake(id, NOBODY);
	if (!thread->waiting)
		return;
	thread->waiting = false; /* until it has run, it only waits for a CPU */
	run(id);
	thread->waiting = true;
	if (kernel.now - since_ns >= LONG_STOP)
		thread->wait_start_ns += kernel.now - since_ns;
	block(id, kernel_restart);
}

static void move_holder(int id)
{
	int waiter;

	for (int stopped; (stopped = find(STOPPED, true)) != NOBODY;)
		resume(stopped);
	waiter = find(ASLEEP, true);
	if (waiter != NOBODY && !below(4))
		retake(id, waiter);
	else
		release(id, waiter, waiter != NOBODY && below(2));
}

static void want_gil(int id)
{
	if (model.holder != NOBODY) {
		block(id, python_block);
		return;
	}
	take(id);
}

static void move_running(int id)
{
	int choice = below(10);

	if (choice == 0)
		preempt(id);
	else if (choice == 1)
		go_to_sleep(id);
	else if (choice < 4 && model.variant.profile)
		kernel_sample(id);
	else if (id == model.holder)
		move_holder(id);
	else
		want_gil(id);
}

/* Lets time pass, of which the hypervisor and interrupts take some from each running thread. */
static void idle(void)
{
	uint64_t ns = model.variant.days && !below(50) ? DAY + below(4) * DAY : MS + below(20 * MS);

	pass(ns);
	for (int id = 0; id < model.count && !model.variant.missed_switches; id++) {
		uint64_t stolen_ns = below(2) * ns / 8;

		if (model.threads[id].place != RUNNING)
			continue;
		kernel_interrupt(id, ns / 5);
		/* Any latency of the wake-up would hide as much of the stolen time. */
		kernel_steal(id, stolen_ns);
		model.threads[id].state_ns[STATE_ON_CPU] -= stolen_ns;
		model.threads[id].state_ns[STATE_RUN_QUEUE] += stolen_ns;
	}
}

static void move(void)
{
	int id = below(2) && model.holder != NOBODY ? model.holder : below(model.count);
	struct model_thread *thread = &model.threads[id];

	if (thread->place == STOPPED)
		resume(id);
	else if (!below(20))
		stop(id);
	else if (thread->waiting)
		retry();
	else if (thread->place == ASLEEP)
		wake(id, NOBODY);
	else if (thread->place == QUEUED)
		run(id);
	else
		move_running(id);
	idle();
}

static void assert_near(const char *what, uint64_t measured, uint64_t truth, uint64_t tolerance)
{
	if (MAX(measured, truth) - MIN(measured, truth) > tolerance)
		fail_msg("seed %u: %s is %lu, and should be %lu within %lu", model.seed, what,
			 measured, truth, tolerance);
}

static void compare_thread(int id, uint64_t tolerance_ns)
{
	static const char *const state_names[] = {"CPU time", "GIL wait", "run queue", "sleep"};
	const struct model_thread *thread = &model.threads[id];
	struct thread_record record = kernel_snapshot(id);
	const struct thread_totals *totals = &record.totals;

	assert_near(state_names[STATE_ON_CPU], totals->state_ns[STATE_ON_CPU],
		    thread->state_ns[STATE_ON_CPU], record.on_cpu ? 20 * US : 0);
	for (int state = STATE_ON_CPU + 1; state < STATE_COUNT; state++)
		assert_near(state_names[state], totals->state_ns[state], thread->state_ns[state],
			    tolerance_ns);
	assert_near("stopped time", totals->counters[sleep_counter(SLEEP_STOPPED)],
		    thread->stopped_ns, tolerance_ns);
	assert_int_equal(totals->gil_waits, thread->waits);
	assert_int_equal(record.histograms[HISTOGRAM_GIL_WAIT].total_ns, thread->wait_lengths_ns);
}

static void compare_blame(void)
{
	uint64_t free_ns = 0, blamed_ns = 0;

	for (int id = 0; id < model.count; id++) {
		if (id == model.holder && model.threads[id].place == RUNNING)
			kernel_sample(id);
		assert_near("blame", blame_of(id), model.threads[id].blame_ns, model.doubtful_ns);
		free_ns += kernel_snapshot(id).totals.free_gil_ns;
		blamed_ns += model.threads[id].blame_ns;
	}
	assert_near("free time", free_ns, model.free_ns, model.doubtful_ns);
	assert_true(model.doubtful_ns < blamed_ns / 100);
}

static void play(void **state)
{
	for (guint32 seed = 1; seed <= SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);

		model = (typeof(model)){.variant = *(const struct variant *)*state,
					.seed = seed,
					.random = random,
					.count = 2 + seed % (KERNEL_THREADS - 1),
					.holder = NOBODY};
		python_start(model.variant.profile ? with_profile(HIST) : HIST, model.count);
		kernel.irq_time_accounting = seed % 2;
		for (int id = 0; id < model.count; id++)
			set_place(id, ASLEEP);
		for (int i = 1; i <= MOVES; i++) {
			move();
			for (int id = 0; i % 50 == 0 && id < model.count; id++)
				compare_thread(id, model.variant.missed_switches ? 0 : i * 2 * US);
		}
		if (model.variant.profile && !model.variant.missed_switches)
			compare_blame();
		for (int loss = 0; loss < LOSS_COUNT; loss++)
			assert_int_equal(kernel_losses(loss), 0);
	}
}

#define PLAY(title, ...)                                                                           \
	{                                                                                          \
		.name = #title, .test_func = play, .initial_state = &(struct variant)              \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PLAY(totals_and_waits, .profile = false),
		PLAY(blame, .profile = true),
		PLAY(days_of_waiting, .profile = true, .days = true),
		PLAY(missed_switches, .missed_switches = true),
		PLAY(missed_switches_in_a_profile, .profile = true, .missed_switches = true),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
