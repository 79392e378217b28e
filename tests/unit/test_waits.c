/* The rules on locks, pools, deadlocks and event loops, and on what is waiting for work. */
#include "profiles.h"

#include "analysis/fail_on.h"

#define THREAD "_bootstrap_inner@std/threading.py run@std/threading.py "
#define EXECUTOR THREAD "_worker@std/concurrent/futures/thread.py"
#define SUBMITTED EXECUTOR " _WorkItem.run@std/concurrent/futures/thread.py "
#define ENDPOINT THREAD "WorkerThread.run@pkg/anyio/_backends/_asyncio.py "
#define LOOP "<module> _run_once@std/asyncio/base_events.py Handle._run@std/asyncio/events.py "
#define WAIT " Condition.wait@std/threading.py"
#define NOTIFY " Condition.notify@std/threading.py"
#define GET " Queue.get@std/queue.py" WAIT
#define PUT " Queue.put@std/queue.py" NOTIFY
#define HANDLE " Handler.handle@std/logging/__init__.py"

static void woken(struct case_file *file, struct thread_report *thread, const char *stack,
		  const struct thread_report *waker, const char *waker_stack, uint64_t ms)
{
	uint32_t peer_stack = stack_of(file, waker_stack);
	struct profile_row *row = sleeps(file, thread, stack, SLEEP_LOCK, ms);

	row->peer = waker;
	row->peer_stack = peer_stack;
}

static struct thread_report *parked(struct case_file *file, const char *stack)
{
	struct thread_report *thread = add_thread(file, "parked");

	sleeps(file, thread, stack, SLEEP_LOCK, 10000)->count = 1;
	thread->blocked.since_ns = START_NS;
	return thread;
}

static void add_idle_threads(struct case_file *file)
{
	parked(file, EXECUTOR);
	parked(file, THREAD "consume" GET);
	parked(file, THREAD "supervise Event.wait@std/threading.py" WAIT);
	parked(file, "<module> main Thread.join@std/threading.py");
	parked(file, ENDPOINT "Queue.get@std/queue.py" WAIT);
	sleeps(file, add_thread(file, "beat"), THREAD "heartbeat", SLEEP_TIMER, 10000);
	sleeps(file, add_thread(file, "listen"), THREAD "serve accept@std/socket.py", SLEEP_NETWORK,
	       10000)
		->tags = IN_ACCEPT;
}

static void idle_threads_are_no_finding(void **state)
{
	add_idle_threads(*state);
	assert_findings(*state, "");
	assert_int_equal(diagnose(*state)->working_ns, 0);
	assert_says(*state, "Nothing contends: the threads were almost idle.");
}

static void without_contention_the_pace_is_named(void **state)
{
	struct thread_report *thread = add_thread(*state, "worker");
	json_auto_t *json = nullptr;

	add_idle_threads(*state);
	runs(*state, thread, stack_of(*state, ENDPOINT "get_order"), 0, 100);
	sleeps(*state, thread, ENDPOINT "get_order", SLEEP_NETWORK, 900)->resource =
		"10.0.0.5:5432";
	assert_says(*state, "The pace is set by waiting on 10.0.0.5:5432, in get_order.");
	assert_says(*state, "threads on average. 90% waiting on 10.0.0.5:5432");
	json = json_of(*state);
	assert_true(json_is_true(at(json, "time.0.idle")));
	assert_text_at(json, "time.8.resource", "10.0.0.5:5432");
	assert_text_at(json, "time.8.reason", "network");
	assert_true(json_is_false(at(json, "time.8.idle")));
}

static void add_pool_and_log_waiters(struct case_file *file)
{
	struct thread_report *waker = nullptr, *threads[8];

	for (int i = 0; i < 8; i++)
		waker = threads[i] = add_thread(file, "worker");
	for (int i = 0; i < 8; waker = threads[i++]) {
		woken(file, threads[i],
		      ENDPOINT "get_order:3 _do_get@pkg/sqlalchemy/pool/impl.py "
			       "get@pkg/sqlalchemy/util/queue.py" WAIT,
		      waker,
		      ENDPOINT "open_session close@pkg/sqlalchemy/orm/session.py "
			       "put@pkg/sqlalchemy/util/queue.py" NOTIFY,
		      6000);
		sleeps(file, threads[i],
		       ENDPOINT "get_order:4 do_execute@pkg/sqlalchemy/engine/default.py",
		       SLEEP_NETWORK, 2500)
			->resource = "127.0.0.1:5432";
		woken(file, threads[i],
		      ENDPOINT "audit" HANDLE ":1 acquire@std/logging/__init__.py", waker,
		      ENDPOINT "audit" HANDLE ":3 release@std/logging/__init__.py", 1000);
		sleeps(file, threads[i], ENDPOINT "audit" HANDLE ":2 emit", SLEEP_TIMER, 500);
	}
}

static void each_lock_is_a_finding_of_its_own(void **state)
{
	json_auto_t *json = nullptr;

	add_idle_threads(*state);
	add_pool_and_log_waiters(*state);
	assert_findings(*state, "lock get_order 48000, lock emit 8000");
	assert_says(*state,
		    "Most working time (60%) goes to queueing for a pool that get_order holds. "
		    "get_order (/srv/app.py:4) keeps it while waiting on 127.0.0.1:5432.");
	assert_says(*state, "QueueHandler");
	json = json_of(*state);
	assert_text_at(json, "findings.0.inside.function", "do_execute");
	assert_integer_at(json, "findings.0.waiting_at.line", 3);
	assert_text_at(json, "findings.1.path.0.function", "audit");
}

static void a_queue_of_waiters_is_not_blamed_for_its_wake_ups(void **state)
{
	struct thread_report *waker = add_thread(*state, "refresher");
	const char *release = THREAD "refresh:3";

	sleeps(*state, waker, THREAD "refresh:1", SLEEP_TIMER, 5500);
	sleeps(*state, waker, THREAD "refresh:4 download", SLEEP_NETWORK, 4500);
	for (int i = 0; i < 8; i++, release = THREAD "read:3") {
		struct thread_report *reader = add_thread(*state, "reader");

		woken(*state, reader, THREAD "read:3", waker, release, 4000);
		sleeps(*state, reader, THREAD "read:5", SLEEP_TIMER, 6000);
		waker = reader;
	}
	assert_findings(*state, "lock refresh 32000");
}

static void waiters_without_a_cpu_do_not_hide_the_holder(void **state)
{
	struct thread_report *holder = add_thread(*state, "a"), *waiter = add_thread(*state, "b");

	woken(*state, waiter, ENDPOINT "sign:3", holder, ENDPOINT "sign:3", 7000);
	spends(*state, waiter, STATE_RUN_QUEUE, stack_of(*state, ENDPOINT "sign:3"), 3000);
	runs(*state, holder, stack_of(*state, ENDPOINT "sign:4"), 0, 7500);
	spends(*state, holder, STATE_RUN_QUEUE, stack_of(*state, ENDPOINT "sign:4"), 2500);
	woken(*state, holder, ENDPOINT "sign:3", waiter, ENDPOINT "sign:3", 1);
	assert_findings(*state, "lock sign 7001, cpu-starved sign 5500");
}

static void a_holder_without_a_cpu_is_no_lock_finding(void **state)
{
	struct thread_report *pair[] = {add_thread(*state, "a"), add_thread(*state, "b")};

	for (int i = 0; i < 2; i++) {
		woken(*state, pair[i], ENDPOINT "count:3", pair[!i], ENDPOINT "count:3", 3000);
		runs(*state, pair[i], stack_of(*state, ENDPOINT "count:4"), 0, 100);
		spends(*state, pair[i], STATE_RUN_QUEUE, stack_of(*state, ENDPOINT "count:4"),
		       3000);
	}
	assert_findings(*state, "cpu-starved count 6000");
}

static void a_queue_is_a_pool_if_its_takers_fill_it(void **state)
{
	struct thread_report *hog = add_thread(*state, "hog");

	sleeps(*state, hog, THREAD "job:2", SLEEP_NETWORK, 10000);
	woken(*state, add_thread(*state, "starved"), THREAD "job:1" GET, hog, THREAD "job:3" PUT,
	      10000);
	assert_findings(*state, "lock job 10000");
}

static void consumers_of_a_producer_that_waits_are_idle(void **state)
{
	struct thread_report *producer = add_thread(*state, "producer");

	sleeps(*state, producer, THREAD "repeat produce", SLEEP_POLL, 10000);
	woken(*state, add_thread(*state, "a"), THREAD "repeat consume" GET, producer,
	      THREAD "repeat produce" PUT, 10000);
	woken(*state, add_thread(*state, "b"), THREAD "consume_simply", producer,
	      THREAD "repeat produce", 10000);
	assert_findings(*state, "");
	assert_int_equal(diagnose(*state)->working_ns, 0);
}

static void a_trainer_waits_for_a_busy_loader(void **state)
{
	struct thread_report *feeder = add_thread(*state, "feeder"), *trainer;

	runs(*state, add_thread(*state, "loader"), own(*state, "load"), 0, 10000);
	add_process(*state, 200, GIL_SCHEDULER);
	trainer = add_thread(*state, "trainer");
	runs(*state, trainer, stack_of(*state, "<module> train"), 0, 1000);
	sleeps(*state, trainer, "<module> train get@std/multiprocessing/queues.py", SLEEP_PIPE,
	       9000)
		->peer = feeder;
	assert_findings(*state, "");
	assert_says(*state, "The pace is set by load: train waits for it 90% of the time. load "
			    "(/srv/app.py:7) keeps process 100 busy, running Python.");
}

static void a_cycle_is_a_deadlock(void **state)
{
	struct thread_report *pay = parked(*state, THREAD "pay"),
			     *refund = parked(*state, THREAD "refund");
	json_auto_t *json = nullptr;

	pay->blocked = (struct blocked_on){START_NS, refund->key, 1};
	refund->blocked = (struct blocked_on){START_NS, pay->key, 1};
	parked(*state, THREAD "report")->blocked.holder = pay->key;
	add_idle_threads(*state);
	assert_findings(*state, "deadlock pay 30000");
	assert_says(*state, "Deadlock: 3 threads can never go on, in pay. They are stuck in pay "
			    "(/srv/app.py:7) and refund (");
	json = json_of(*state);
	assert_text_at(json, "findings.0.cycle.1.function", "refund");
}

static void a_holder_that_never_lets_go_is_named(void **state)
{
	struct thread_report *holder = add_thread(*state, "holder");

	sleeps(*state, holder, THREAD "download", SLEEP_NETWORK, 10000);
	parked(*state, THREAD "read")->blocked.holder = holder->key;
	assert_findings(*state, "lock download 10000");
}

static void jobs_are_stuck_only_if_nobody_works(void **state)
{
	add_idle_threads(*state);
	for (int i = 0; i < 3; i++)
		parked(*state, SUBMITTED "view checkout" GET);
	assert_findings(*state, "");
	parked(*state, "<module> result@std/concurrent/futures/_base.py" WAIT);
	assert_findings(*state, "deadlock checkout 30000");
	assert_says(*state, "3 jobs blocked with no time-out, in checkout.");
	runs(*state, add_thread(*state, "busy"), own(*state, "work"), 0, 5000);
	assert_findings(*state, "");
}

static void a_job_that_awaits_many_slow_threads_is_not_stuck(void **state)
{
	parked(*state, SUBMITTED "view result@std/concurrent/futures/_base.py" WAIT);
	for (int i = 0; i < 16; i++) {
		struct thread_report *thread = add_thread(*state, "busy");

		runs(*state, thread, own(*state, "work"), 0, 600);
		spends(*state, thread, STATE_RUN_QUEUE, own(*state, "work"), 9400);
	}
	assert_findings(*state, "cpu-starved work 150400");
}

static void plain_threads_that_never_move_are_shown(void **state)
{
	add_idle_threads(*state);
	for (int i = 0; i < 2; i++)
		parked(*state, THREAD "loop view checkout" GET);
	assert_says(*state,
		    "Almost nothing ran. 2 threads are blocked with no time-out, in checkout.");
}

static void add_steps(struct case_file *file, const struct thread_report *thread, const char *stack,
		      uint64_t count, uint64_t ms)
{
	struct loop_stall_row row = {file->process, thread,	     stack_of(file, stack),
				     count,	    count * ms * MS, ms * MS};

	g_array_append_val(file->profile->loop_stalls, row);
}

static void each_function_that_blocks_a_loop_is_a_finding(void **state)
{
	struct thread_report *loop = add_thread(*state, "loop");

	add_idle_threads(*state);
	sleeps(*state, loop, LOOP "*backoff", SLEEP_TIMER, 4000)->tags = IN_LOOP_STEP;
	add_steps(*state, loop, LOOP "*backoff", 20, 200);
	runs(*state, loop, stack_of(*state, LOOP "*render"), IN_LOOP_STEP, 1500);
	runs(*state, loop, stack_of(*state, LOOP "*render"), 0, 500);
	add_steps(*state, loop, LOOP "*render", 10, 200);
	runs(*state, loop, stack_of(*state, LOOP "*ping"), 0, 3000);
	assert_findings(*state, "loop-blocked backoff 4000, loop-blocked render 2000");
	assert_says(*state, "20 steps took long, up to 200ms.");
}

static void short_steps_saturate_a_loop_but_do_not_block_it(void **state)
{
	runs(*state, add_thread(*state, "loop"), stack_of(*state, LOOP "*ping"), 0, 9900);
	assert_findings(*state, "");
	assert_says(*state, "The event loop is saturated with short steps, most of all in ping.");
}

static void a_loop_with_time_to_spare_does_not_set_the_pace(void **state)
{
	runs(*state, add_thread(*state, "loop"), stack_of(*state, LOOP "*ping"), 0, 800);
	assert_says(*state, "the event loop has time to spare: it works for 8% of the time. "
			    "If requests are slow, they await");
	sleeps(*state, add_thread(*state, "worker"), ENDPOINT "query", SLEEP_DISK, 3000);
	assert_says(*state, "The pace is set by waiting on the disk, in query.");
}

static void a_saturated_loop_leads_the_waits_of_other_threads(void **state)
{
	struct thread_report *pair[] = {add_thread(*state, "a"), add_thread(*state, "b")};

	runs(*state, add_thread(*state, "loop"), stack_of(*state, LOOP "*login"), 0, 9900);
	for (int i = 0; i < 2; i++) {
		woken(*state, pair[i], ENDPOINT "token:3", pair[!i], ENDPOINT "token:3", 2000);
		sleeps(*state, pair[i], ENDPOINT "token:4", SLEEP_NETWORK, 8000);
	}
	assert_says(*state, "The event loop is saturated with short steps, most of all in login. "
			    "Some working time (13%) goes to queueing for a lock");
}

static void a_step_with_no_frame_of_a_loop_is_a_greenlets(void **state)
{
	runs(*state, add_thread(*state, "main"), stack_of(*state, "repeat crunch"), IN_LOOP_STEP,
	     10000);
	assert_says(*state, "gevent.idle()");
}

static void a_process_forked_from_a_coroutine_has_no_loop(void **state)
{
	sleeps(*state, add_thread(*state, "worker"),
	       LOOP "*view _bootstrap@std/multiprocessing/process.py "
		    "_process_worker@std/concurrent/futures/process.py "
		    "get@std/multiprocessing/queues.py",
	       SLEEP_PIPE, 10000)
		->tags = IN_LOOP_STEP;
	assert_findings(*state, "");
	assert_int_equal(diagnose(*state)->working_ns, 0);
}

static void a_gil_that_was_not_watched_gets_no_verdict(void **state)
{
	struct case_file *file = *state;

	add_pool_and_log_waiters(file);
	((struct thread_report *)file->process->threads->pdata[0])->counters[COUNTER_GIL_GAP_NS] =
		WINDOW_NS;
	assert_findings(file, "");
	assert_says(file, "No verdict: the GIL of process 100 was not watched.");
}

static void a_brief_unreadable_child_does_not_spoil_the_verdict(void **state)
{
	struct case_file *file = *state;

	file->short_lived = true;
	runs(file, add_thread(file, "main"), own(file, "work"), 0, 10000);
	add_process(file, 200, GIL_UNREADABLE);
	spends(file, add_thread(file, "child"), STATE_ON_CPU, EMPTY_STACK, 2);
	assert_says(file, "Nothing contends.");
	spends(file, add_thread(file, "child"), STATE_ON_CPU, EMPTY_STACK, 2000);
	assert_says(file, "No verdict: the GIL of process 200 was not watched.");
}

static void stopped_time_is_said_to_be_that(void **state)
{
	struct thread_report *thread = add_thread(*state, "loop");

	runs(*state, thread, stack_of(*state, LOOP "*ping"), 0, 3000);
	sleeps(*state, thread, LOOP "*ping", SLEEP_STOPPED, 7000);
	assert_findings(*state, "");
	assert_says(*state, "Process 100 was stopped or frozen for 7.00s of 10.0s.");
}

static void a_stopped_master_does_not_hide_its_workers(void **state)
{
	sleeps(*state, add_thread(*state, "master"), "<module>", SLEEP_STOPPED, 10000);
	assert_says(*state, "No verdict: process 100 is stopped or frozen.");
	add_process(*state, 200, GIL_SCHEDULER);
	add_pool_and_log_waiters(*state);
	assert_says(*state, "frozen for 10.0s of 10.0s. Much working time (53%) goes to queueing");
}

static bool fails(struct case_file *file, const char *kinds)
{
	struct fail_on fail_on = {};

	assert_null(fail_on_parse(&fail_on, kinds));
	return fail_on_match(&fail_on, diagnose(file));
}

static void busy_neighbours_do_not_fail_a_run(void **state)
{
	struct thread_report *thread = add_thread(*state, "main");

	runs(*state, thread, own(*state, "work"), 0, 2000);
	spends(*state, thread, STATE_RUN_QUEUE, own(*state, "work"), 8000);
	assert_false(fails(*state, "any"));
	assert_true(fails(*state, "gc,cpu-starved"));
	add_pool_and_log_waiters(*state);
	assert_true(fails(*state, "any"));
	assert_true(fails(*state, "lock"));
	assert_false(fails(*state, "gc,deadlock"));
}

static void an_unknown_kind_is_refused_with_the_list(void **state)
{
	const char *const texts[] = {"locks", "", "gc,,lock"};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		g_autofree char *complaint = fail_on_parse(&(struct fail_on){}, texts[i]);

		assert_contains(complaint ?: "", "loop-blocked");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(idle_threads_are_no_finding),
		TEST(without_contention_the_pace_is_named),
		TEST(each_lock_is_a_finding_of_its_own),
		TEST(a_queue_of_waiters_is_not_blamed_for_its_wake_ups),
		TEST(waiters_without_a_cpu_do_not_hide_the_holder),
		TEST(a_holder_without_a_cpu_is_no_lock_finding),
		TEST(a_queue_is_a_pool_if_its_takers_fill_it),
		TEST(consumers_of_a_producer_that_waits_are_idle),
		TEST(a_trainer_waits_for_a_busy_loader),
		TEST(a_cycle_is_a_deadlock),
		TEST(a_holder_that_never_lets_go_is_named),
		TEST(jobs_are_stuck_only_if_nobody_works),
		TEST(a_job_that_awaits_many_slow_threads_is_not_stuck),
		TEST(plain_threads_that_never_move_are_shown),
		TEST(each_function_that_blocks_a_loop_is_a_finding),
		TEST(short_steps_saturate_a_loop_but_do_not_block_it),
		TEST(a_loop_with_time_to_spare_does_not_set_the_pace),
		TEST(a_saturated_loop_leads_the_waits_of_other_threads),
		TEST(a_step_with_no_frame_of_a_loop_is_a_greenlets),
		TEST(a_process_forked_from_a_coroutine_has_no_loop),
		TEST(a_gil_that_was_not_watched_gets_no_verdict),
		TEST(a_brief_unreadable_child_does_not_spoil_the_verdict),
		TEST(stopped_time_is_said_to_be_that),
		TEST(a_stopped_master_does_not_hide_its_workers),
		TEST(busy_neighbours_do_not_fail_a_run),
		TEST(an_unknown_kind_is_refused_with_the_list),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
