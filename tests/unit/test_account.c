/* From constructed events to reports and views. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "abi/thread.h"
#include "account/account.h"
#include "account/folding.h"
#include "account/wait_lengths.h"
#include "live/emitter.h"
#include "model/sums.h"

#define MS NS_PER_MS
#define PID 7

struct stream {
	struct account *account;
	struct emitter *emitter;
	struct stack_table *stacks;
	struct window window;
	uint64_t now;
};

#define SEND(stream, kind, ...)                                                                    \
	emitter_send((stream)->emitter, &(struct trace_event){.type = kind, __VA_ARGS__})

static int set_up(void **state)
{
	struct stream *stream = g_new0(struct stream, 1);

	stream->account = account_new(&(struct account_options){});
	stream->emitter = emitter_new(account_add, stream->account);
	stream->stacks = stack_table_new();
	stream->now = NS_PER_SECOND;
	*state = stream;
	return 0;
}

static int tear_down(void **state)
{
	struct stream *stream = *state;

	window_clear(&stream->window);
	account_free(stream->account);
	emitter_free(stream->emitter);
	stack_table_free(stream->stacks);
	g_free(stream);
	return 0;
}

static void add_process(struct stream *stream, int pid, enum gil_source gil, bool exited)
{
	SEND(stream, TRACE_PROCESS,
	     .process = {.key = pid, .pid = pid, .gil = gil, .exited = exited});
}

static void begin(struct stream *stream)
{
	SEND(stream, TRACE_SEGMENT_BEGIN,
	     .begin = {.start_ns = stream->now, .settings.sample_hz = 100});
	add_process(stream, PID, GIL_SCHEDULER, false);
}

static void end(struct stream *stream)
{
	stream->now += NS_PER_SECOND;
	SEND(stream, TRACE_SEGMENT_END, .end.end_ns = stream->now);
}

static const struct report *take(struct stream *stream)
{
	window_clear(&stream->window);
	stream->window = account_take(stream->account);
	return stream->window.report;
}

static void add_thread(struct stream *stream, struct trace_thread thread)
{
	thread.process = thread.process ?: PID;
	for (int state = 0; state < STATE_COUNT; state++)
		thread.wall_ns += thread.state_ns[state];
	SEND(stream, TRACE_THREAD, .thread = thread);
}

static uint32_t stack_of(struct stream *stream, const char *function)
{
	return emitter_stack(
		stream->emitter, stream->stacks,
		stack_push(stream->stacks, EMPTY_STACK, &(struct frame){.function = function}));
}

static void add_weight(struct stream *stream, const char *function, struct trace_weight weight)
{
	weight.stack = stack_of(stream, function);
	SEND(stream, TRACE_WEIGHT, .weight = weight);
}

/* The time of the view's rows whose outermost frame has this name. */
static uint64_t weight_of(const struct stream *stream, enum view view, const char *function)
{
	const struct profile *profile = stream->window.profile;
	uint64_t ns = 0;

	for (unsigned i = 0; i < profile->rows[view]->len; i++) {
		const struct profile_row *row =
			&g_array_index(profile->rows[view], struct profile_row, i);
		uint32_t root = row->stack;

		while (stack_parent(profile->stacks, root) != EMPTY_STACK)
			root = stack_parent(profile->stacks, root);
		if (!strcmp(stack_frame(profile->stacks, root)->function, function))
			ns += row->ns;
	}
	return ns;
}

static void samples_split_cpu_time_over_segments(void **state)
{
	struct stream *stream = *state;
	const char *functions[] = {"parse", "render"};

	for (int i = 0; i < 2; i++) {
		begin(stream);
		add_weight(stream, functions[i],
			   (struct trace_weight){
				   .thread = 1, .kind = WEIGHT_SAMPLES, .count = 10 + 20 * i});
		add_thread(stream,
			   (struct trace_thread){.key = 1, .state_ns[STATE_ON_CPU] = 400 * MS});
		end(stream);
	}
	assert_int_equal(take(stream)->end_ns, 3 * NS_PER_SECOND);
	assert_int_equal(weight_of(stream, VIEW_CPU, "parse"), 200 * MS);
	assert_int_equal(weight_of(stream, VIEW_CPU, "render"), 600 * MS);
}

static void a_lock_wait_over_three_segments_is_all_its_wakers(void **state)
{
	struct stream *stream = *state;

	for (int i = 0; i < 3; i++) {
		struct trace_weight part = {.thread = 1,
					    .kind = WEIGHT_OPEN_STOP,
					    .activity = SLEEP_LOCK,
					    .state_ns[STATE_SLEEP] = 1000 * MS};

		begin(stream);
		if (i == 2) {
			part.kind = WEIGHT_CLOSED_STOP;
			part.waker = 2;
			part.waker_stack = stack_of(stream, "release");
		}
		add_weight(stream, "acquire", part);
		add_thread(stream,
			   (struct trace_thread){.key = 1, .state_ns[STATE_SLEEP] = 1000 * MS});
		add_thread(stream, (struct trace_thread){.key = 2});
		end(stream);
	}
	take(stream);
	assert_int_equal(weight_of(stream, VIEW_OFFCPU, "acquire"), 3000 * MS);
	assert_int_equal(weight_of(stream, VIEW_LOCK_BLAME, "release"), 3000 * MS);
	assert_int_equal(
		g_array_index(stream->window.profile->rows[VIEW_LOCK_BLAME], struct profile_row, 0)
			.thread->key,
		2);
}

static void add_short_stops(struct stream *stream, const char *function, uint64_t thread,
			    uint64_t ns)
{
	add_weight(stream, function,
		   (struct trace_weight){.thread = thread,
					 .tags = IN_SHORT_STOP,
					 .state_ns[STATE_SLEEP] = ns,
					 .blame = ns});
}

static void end_sampled(struct stream *stream)
{
	stream->now += NS_PER_SECOND;
	SEND(stream, TRACE_SEGMENT_END, .end = {stream->now, 10 * MS});
}

static void only_estimates_are_scaled_to_the_totals(void **state)
{
	struct stream *stream = *state;

	begin(stream);
	add_weight(stream, "rare",
		   (struct trace_weight){.thread = 1, .state_ns[STATE_SLEEP] = 20 * MS});
	add_short_stops(stream, "often", 1, 300 * MS);
	add_short_stops(stream, "seldom", 1, 100 * MS);
	add_thread(stream, (struct trace_thread){.key = 1,
						 .state_ns[STATE_SLEEP] = 820 * MS,
						 .counters[COUNTER_SHORT_STOP_BLAME_NS] = 40 * MS});
	add_thread(stream, (struct trace_thread){.key = 2, .state_ns[STATE_GIL_WAIT] = 40 * MS});
	end_sampled(stream);
	assert_int_equal(take(stream)->exact_stop_ns, 10 * MS);
	assert_int_equal(weight_of(stream, VIEW_OFFCPU, "rare"), 20 * MS);
	assert_int_equal(weight_of(stream, VIEW_OFFCPU, "often"), 600 * MS);
	assert_int_equal(weight_of(stream, VIEW_OFFCPU, "seldom"), 200 * MS);
	assert_int_equal(weight_of(stream, VIEW_GIL_BLAME, "often"), 30 * MS);
	assert_int_equal(weight_of(stream, VIEW_OFFCPU, "[not sampled]"), 40 * MS);
}

/* One in ten of the brief threads has a stop drawn. The long-lived one must not lend its own. */
static void threads_with_no_drawn_stop_borrow_from_their_like(void **state)
{
	struct stream *stream = *state;

	begin(stream);
	for (uint64_t key = 1; key <= 101; key++) {
		bool is_brief = key <= 100;

		if (key % 10 == 1)
			add_short_stops(stream, is_brief ? "request" : "poll", key,
					is_brief ? 10 * MS : 900 * MS);
		add_thread(stream, (struct trace_thread){.key = key,
							 .creator_stack = stack_of(stream, "serve"),
							 .state_ns[STATE_SLEEP] =
								 is_brief ? MS : 900 * MS});
	}
	end_sampled(stream);
	take(stream);
	assert_int_equal(weight_of(stream, VIEW_OFFCPU, "request"), 100 * MS);
	assert_int_equal(weight_of(stream, VIEW_OFFCPU, "poll"), 900 * MS);
}

static void sleep_without_a_weight_is_lost_and_not_spread(void **state)
{
	struct stream *stream = *state;

	begin(stream);
	add_weight(stream, "nap",
		   (struct trace_weight){.thread = 1, .state_ns[STATE_SLEEP] = 300 * MS});
	add_thread(stream, (struct trace_thread){.key = 1, .state_ns[STATE_SLEEP] = 1000 * MS});
	end(stream);
	take(stream);
	assert_int_equal(weight_of(stream, VIEW_WALL, "nap"), 300 * MS);
	assert_int_equal(weight_of(stream, VIEW_WALL, "[lost]"), 700 * MS);
}

static uint64_t blame_correction(struct stream *stream, uint64_t blame_ns)
{
	begin(stream);
	add_weight(
		stream, "hog",
		(struct trace_weight){.thread = 1, .kind = WEIGHT_SAMPLES, .count = 1, .blame = 1});
	add_thread(stream, (struct trace_thread){.key = 1, .running_blame_ns = blame_ns});
	add_thread(stream, (struct trace_thread){.key = 2, .state_ns[STATE_GIL_WAIT] = 500 * MS});
	end(stream);
	return take(stream)->losses[LOSS_BLAME_CORRECTION_NS];
}

static void blame_that_does_not_match_the_waiting_is_admitted(void **state)
{
	assert_int_equal(blame_correction(*state, 500 * MS + 1000), 0);
	assert_int_equal(blame_correction(*state, 600 * MS), 100 * MS);
	assert_int_equal(weight_of(*state, VIEW_GIL_BLAME, "hog"), 500 * MS);
	assert_int_equal(blame_correction(*state, 400 * MS), 0);
	assert_int_equal(weight_of(*state, VIEW_GIL_BLAME, "[holder unknown]"), 100 * MS);
}

static void a_gap_counts_only_where_there_may_be_a_gil(void **state)
{
	struct stream *stream = *state;

	begin(stream);
	add_process(stream, 8, GIL_NOT_PYTHON, false);
	add_process(stream, 9, GIL_UNREADABLE, false);
	for (int pid = PID; pid <= 9; pid++)
		add_thread(stream, (struct trace_thread){.key = pid,
							 .process = pid,
							 .counters[COUNTER_GIL_GAP_NS] = 1 << pid});
	end(stream);
	assert_int_equal(take(stream)->losses[LOSS_GIL_GAP_NS], (1 << PID) + (1 << 9));
}

static void weights_past_the_limit_keep_their_time(void **state)
{
	const unsigned threads = 2000, stacks = 2 * MAX_WEIGHTS / threads;
	struct stream *stream = *state;
	uint64_t named_ns = 0;

	begin(stream);
	for (unsigned key = 1; key <= threads; key++) {
		for (unsigned i = 0; i < stacks; i++)
			add_weight(stream, "nap",
				   (struct trace_weight){.thread = key,
							 .waker = 1 + i,
							 .activity = SLEEP_LOCK,
							 .state_ns[STATE_SLEEP] = MS});
		add_thread(stream,
			   (struct trace_thread){.key = key, .state_ns[STATE_SLEEP] = stacks * MS});
	}
	end(stream);
	assert_int_equal(take(stream)->losses[LOSS_STACKS_PAST_LIMIT], MAX_WEIGHTS);
	named_ns = weight_of(stream, VIEW_WALL, "nap");
	assert_int_equal(named_ns, MAX_WEIGHTS * MS);
	assert_int_equal(weight_of(stream, VIEW_WALL, "[past memory limit]"), named_ns);
	assert_int_equal(weight_of(stream, VIEW_LOCK_BLAME, "[past memory limit]"), named_ns);
}

static void history_stays_short_and_keeps_all_the_time(void **state)
{
	struct stream *stream = *state;
	const struct process_report *process;
	uint64_t end_ns = stream->now, cpu_ns = 0;

	for (int i = 0; i < 5000; i++) {
		begin(stream);
		add_thread(stream, (struct trace_thread){.key = 1, .state_ns[STATE_ON_CPU] = MS});
		end(stream);
	}
	process = take(stream)->processes->pdata[0];
	assert_in_range(process->history->len, 200, 512);
	for (unsigned i = 0; i < process->history->len; i++) {
		const struct state_slice *slice =
			&g_array_index(process->history, struct state_slice, i);

		assert_int_equal(slice->start_ns, end_ns);
		end_ns = slice->end_ns;
		cpu_ns += slice->state_ns[STATE_ON_CPU];
	}
	assert_int_equal(cpu_ns, 5000 * MS);
}

static void fold_many(struct stream *stream, bool one_process, unsigned expected_processes)
{
	const unsigned count = 3 * EXITED_THREADS_KEPT;
	struct thread_report sum = {};
	const struct report *report;
	uint64_t charted_ns = 0;

	begin(stream);
	for (unsigned key = 1; key <= count; key++) {
		if (!one_process)
			add_process(stream, PID + (int)key, GIL_SCHEDULER, true);
		add_weight(stream, "job",
			   (struct trace_weight){.thread = key, .state_ns[STATE_RUN_QUEUE] = key});
		add_thread(stream, (struct trace_thread){.key = key,
							 .process = one_process ? PID : PID + key,
							 .exited = true,
							 .state_ns[STATE_RUN_QUEUE] = key});
	}
	end(stream);
	report = take(stream);
	assert_int_equal(report->losses[LOSS_FOLDED_THREADS], count - EXITED_THREADS_KEPT);
	assert_int_equal(report->processes->len, expected_processes);
	for (unsigned i = 0; i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];

		for (unsigned j = 0; j < process->threads->len; j++) {
			const struct thread_report *thread = process->threads->pdata[j];

			assert_true(thread->folded || thread->key > count - EXITED_THREADS_KEPT);
			sums_add_thread(&sum, thread);
		}
		assert_int_equal(process->history->len, 1);
		charted_ns += g_array_index(process->history, struct state_slice, 0)
				      .state_ns[STATE_RUN_QUEUE];
	}
	assert_int_equal(sum.folded, count);
	assert_int_equal(sum.wall_ns, (uint64_t)count * (count + 1) / 2);
	assert_int_equal(weight_of(stream, VIEW_WALL, "job"), sum.wall_ns);
	assert_int_equal(charted_ns, sum.wall_ns);
}

static void folding_keeps_the_busiest_threads_and_all_the_time(void **state)
{
	fold_many(*state, true, 1);
}

static void folding_bounds_exited_processes_too(void **state)
{
	fold_many(*state, false, EXITED_THREADS_KEPT + 1);
}

/* Each new thread also wakes its creator, which waits in Thread.start(). */
static void serve_with_a_thread_for_each_request(struct stream *stream, unsigned requests,
						 unsigned stacks_per_request)
{
	const unsigned per_segment = 1000, creator = 1;

	for (unsigned key = 2; key < 2 + requests;) {
		begin(stream);
		for (unsigned i = 0; i < per_segment; i++, key++) {
			add_weight(stream, "start",
				   (struct trace_weight){.thread = creator,
							 .waker = key,
							 .activity = SLEEP_LOCK,
							 .state_ns[STATE_SLEEP] = MS});
			for (unsigned tags = 0; tags < stacks_per_request; tags++)
				add_weight(stream, "serve",
					   (struct trace_weight){.thread = key,
								 .tags = tags * IN_RETAKES,
								 .state_ns[STATE_SLEEP] = MS});
			add_thread(stream, (struct trace_thread){.key = key,
								 .exited = true,
								 .state_ns[STATE_SLEEP] =
									 stacks_per_request * MS});
		}
		add_thread(stream,
			   (struct trace_thread){.key = creator,
						 .state_ns[STATE_SLEEP] = per_segment * MS});
		end(stream);
	}
	assert_int_equal(take(stream)->losses[LOSS_STACKS_PAST_LIMIT], 0);
	assert_int_equal(weight_of(stream, VIEW_WALL, "start"), requests * MS);
	assert_int_equal(weight_of(stream, VIEW_WALL, "serve"), requests * MS * stacks_per_request);
}

static void exited_wakers_do_not_use_up_the_weights(void **state)
{
	serve_with_a_thread_for_each_request(*state, MAX_WEIGHTS + 2000, 0);
}

static void exited_threads_do_not_use_up_the_weights(void **state)
{
	serve_with_a_thread_for_each_request(*state, 6000, 24);
}

static void a_profile_keeps_fewer_exited_processes_than_threads(void **state)
{
	struct stream *stream = *state;

	begin(stream);
	for (int pid = PID + 1; pid < EXITED_THREADS_KEPT; pid++) {
		add_process(stream, pid, GIL_SCHEDULER, true);
		add_thread(stream, (struct trace_thread){
					   .key = pid, .process = pid, .tid = pid, .exited = true});
	}
	end(stream);
	assert_int_equal(take(stream)->processes->len,
			 EXITED_THREADS_KEPT / ROWS_PER_PROFILED_PROCESS + 1);
}

static void the_command_lines_of_many_exited_processes_are_cut(void **state)
{
	g_autoptr(GString) cmdline = g_string_new("x");
	struct stream *stream = *state;
	const struct process_report *first, *last;
	const GPtrArray *processes;

	while (cmdline->len < 4000)
		g_string_append(cmdline, "\u20ac");
	begin(stream);
	for (int pid = PID + 1; pid < 1000; pid++) {
		uint32_t text = emitter_string(stream->emitter, cmdline->str);

		SEND(stream, TRACE_PROCESS,
		     .process = {.key = pid, .cmdline = text, .exited = true});
		add_thread(stream, (struct trace_thread){.key = pid, .process = pid});
	}
	end(stream);
	processes = take(stream)->processes;
	first = processes->pdata[0];
	last = processes->pdata[processes->len - 1];
	assert_string_equal(first->cmdline, cmdline->str);
	assert_in_range(strlen(last->cmdline), 150, 250);
	assert_true(g_str_has_suffix(last->cmdline, "\u20ac..."));
}

/* 5 ms is 19,531 ticks: ten doublings above the first 16, and then step 3. */
#define BUCKET_OF_5_MS (10 * 16 + 19)
#define BUCKET_OF_200_MS (15 * 16 + 23)

static void percentiles_are_within_a_step(void **state)
{
	g_autoptr(GArray) lengths = nullptr;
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
	g_autoptr(GArray) lengths = nullptr;

	wait_lengths_add(&lengths, BUCKET_OF_5_MS, 3);
	assert_in_range(wait_lengths_summarize(lengths, NS_PER_SECOND).max_ns, 5000000, 5320000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(samples_split_cpu_time_over_segments),
		TEST(a_lock_wait_over_three_segments_is_all_its_wakers),
		TEST(only_estimates_are_scaled_to_the_totals),
		TEST(threads_with_no_drawn_stop_borrow_from_their_like),
		TEST(sleep_without_a_weight_is_lost_and_not_spread),
		TEST(blame_that_does_not_match_the_waiting_is_admitted),
		TEST(a_gap_counts_only_where_there_may_be_a_gil),
		TEST(weights_past_the_limit_keep_their_time),
		TEST(history_stays_short_and_keeps_all_the_time),
		TEST(folding_keeps_the_busiest_threads_and_all_the_time),
		TEST(folding_bounds_exited_processes_too),
		TEST(exited_wakers_do_not_use_up_the_weights),
		TEST(exited_threads_do_not_use_up_the_weights),
		TEST(a_profile_keeps_fewer_exited_processes_than_threads),
		TEST(the_command_lines_of_many_exited_processes_are_cut),
		TEST(percentiles_are_within_a_step),
		TEST(an_earlier_windows_maximum_is_not_reported),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
