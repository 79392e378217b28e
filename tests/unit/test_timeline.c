#include "reports.h"

#include <math.h>

#include "account/timeline.h"
#include "report/gecko.h"

#define MS(count) ((uint64_t)((count) * NS_PER_MS))
#define GIL 0x1000

struct scene {
	struct report *report;
	struct thread_report *threads[3];
	struct stack_table *stacks;
	struct profile *profile;
	uint32_t parse;
	uint32_t render;
	struct timeline *timeline;
	const struct timeline_result *result;
};

static struct scene begin(uint64_t window_ns, struct timeline_options options)
{
	struct scene scene = {.report = make_report(window_ns), .stacks = stack_table_new()};
	struct process_report *process = make_process(scene.report, 1, GIL_SCHEDULER);

	for (int i = 0; i < 3; i++)
		scene.threads[i] = make_thread(process, i + 1, (char[]){'a' + i, 0});
	scene.parse = stack_push(scene.stacks, EMPTY_STACK,
				 &(struct frame){.kind = FRAME_PYTHON,
						 .function = "parse",
						 .file = "x.py",
						 .line = 2,
						 .first_line = 1});
	scene.render = stack_push(scene.stacks, EMPTY_STACK,
				  &(struct frame){.kind = FRAME_PYTHON,
						  .function = "render",
						  .file = "x.py",
						  .line = 5,
						  .first_line = 4});
	scene.profile = profile_new(scene.report, scene.stacks);
	scene.timeline = timeline_new(&options);
	return scene;
}

static void end(struct scene *scene)
{
	timeline_free(scene->timeline);
	profile_free(scene->profile);
	stack_table_free(scene->stacks);
	report_free(scene->report);
}

static struct span span_of(enum span_kind kind, uint64_t key, uint64_t start, uint64_t length,
			   uint32_t stack)
{
	return (struct span){.kind = kind,
			     .thread = key,
			     .start_ns = START_NS + start,
			     .end_ns = START_NS + start + length,
			     .gil = GIL,
			     .stack = stack,
			     .syscall = -1};
}

static void add(struct scene *scene, enum span_kind kind, int thread, uint64_t start,
		uint64_t length, uint32_t stack)
{
	struct span span = span_of(kind, thread + 1, start, length, stack);

	timeline_add(scene->timeline, &span);
}

/* Continues the thread from where it had got to. */
static void live(struct scene *scene, int index, enum thread_state state, uint64_t ns,
		 uint32_t stack)
{
	struct thread_report *thread = scene->threads[index];
	struct span span = span_of(state == STATE_ON_CPU ? SPAN_ON_CPU : SPAN_OFF_CPU, thread->key,
				   thread->wall_ns, ns, stack);

	span.state_ns[state] = ns;
	spend(thread, state, ns);
	timeline_add(scene->timeline, &span);
}

static struct track track_of(struct scene *scene, int thread)
{
	scene->result = timeline_finish(scene->timeline, scene->profile);
	return track_of_thread(&scene->result->all, thread + 1);
}

/* Of the pieces that start in [from, to). A negative stack means any. */
static uint64_t weight_of(struct scene *scene, int thread, int state, int64_t stack, uint64_t from,
			  uint64_t to)
{
	struct track track = track_of(scene, thread);
	g_autoptr(GArray) pieces = track_pieces(&track, scene->report, scene->threads[thread]);
	uint64_t ns = 0;

	for (guint i = 0; i < pieces->len; i++) {
		const struct piece *piece = &g_array_index(pieces, struct piece, i);

		if (piece->state == state && (stack < 0 || piece->stack == stack) &&
		    piece->start_ns - START_NS >= from && piece->start_ns - START_NS < to)
			ns += piece->ns;
	}
	return ns;
}

static void assert_totals(struct scene *scene, int thread)
{
	for (int state = 0; state < STATE_COUNT; state++)
		assert_int_equal(weight_of(scene, thread, state, -1, 0, UINT64_MAX),
				 scene->threads[thread]->state_ns[state]);
}

static const struct marker *find(struct scene *scene, int thread, enum marker_kind kind, int skip)
{
	struct track track = track_of(scene, thread);

	for (size_t i = 0; i < track.marker_count; i++)
		if (track.markers[i].kind == kind && !skip--)
			return &track.markers[i];
	return nullptr;
}

static void assert_marker(const struct marker *marker, uint64_t start, uint64_t stop)
{
	assert_non_null(marker);
	assert_int_equal(marker->start_ns - START_NS, start);
	assert_int_equal(marker->end_ns - START_NS, stop);
}

static void test_budget_keeps_the_longest_and_exact_weights(void **state)
{
	struct scene scene = begin(MS(60000), (struct timeline_options){.marker_budget = 2000});
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	const struct thread_report *thread = scene.threads[0];
	int long_ones = 0;

	add(&scene, SPAN_CREATED, 0, 0, 0, scene.parse);
	for (int i = 1; thread->wall_ns < MS(50000); i++) {
		uint64_t ns = i % 20000 ? (uint64_t)g_rand_int_range(random, 1, 200000) : MS(20);

		long_ones += ns == MS(20);
		live(&scene, 0, STATE_ON_CPU, g_rand_int_range(random, 1, 100000), EMPTY_STACK);
		live(&scene, 0, thread->wall_ns < MS(25000) ? STATE_SLEEP : STATE_GIL_WAIT, ns,
		     scene.parse);
	}
	assert_totals(&scene, 0);
	assert_in_range(scene.result->all.marker_count, 1990, 2000);
	assert_non_null(find(&scene, 0, MARKER_CREATED, 0));
	for (size_t i = 0; i < scene.result->all.marker_count; i++)
		long_ones -= marker_length(&scene.result->all.markers[i]) == MS(20);
	assert_int_equal(long_ones, 0);
	assert_int_equal(weight_of(&scene, 0, STATE_GIL_WAIT, -1, 0, MS(24990)), 0);
	assert_int_equal(weight_of(&scene, 0, STATE_SLEEP, -1, MS(25010), UINT64_MAX), 0);
	assert_contains(scene.result->left_out, "2000 markers");
	end(&scene);
}

static void test_countless_stacks_keep_the_totals_and_the_heaviest(void **state)
{
	struct scene scene = begin(MS(1000), (struct timeline_options){.marker_budget = 1});

	for (uint32_t i = 0; i < 200000; i++) {
		live(&scene, 0, STATE_SLEEP, 1000, 1000 + i);
		live(&scene, 0, STATE_SLEEP, 1000, scene.render);
	}
	assert_totals(&scene, 0);
	assert_int_equal(weight_of(&scene, 0, STATE_SLEEP, scene.render, 0, UINT64_MAX), MS(200));
	assert_true(weight_of(&scene, 0, STATE_SLEEP, STACK_LEFT_OUT, 0, UINT64_MAX) > 0);
	end(&scene);
}

/* The samples come in bunches, which would skew weights that were taken from their spacing. */
static void test_cpu_time_follows_the_count_of_samples(void **state)
{
	struct scene scene = begin(MS(2000), (struct timeline_options){});

	for (int i = 0; i < 32; i++) {
		for (int j = 0; j < 4; j++)
			add(&scene, SPAN_SAMPLE, 0, MS(i * 50 + j), 0,
			    j == 1 ? scene.parse : scene.render);
		live(&scene, 0, STATE_ON_CPU, MS(40), EMPTY_STACK);
		live(&scene, 0, STATE_SLEEP, MS(10), scene.parse);
	}
	live(&scene, 1, STATE_ON_CPU, MS(1), EMPTY_STACK);
	assert_totals(&scene, 0);
	assert_in_range(weight_of(&scene, 0, STATE_ON_CPU, scene.parse, 0, UINT64_MAX), MS(319.9),
			MS(320.1));
	assert_int_equal(weight_of(&scene, 1, STATE_ON_CPU, STACK_NOT_SAMPLED, 0, UINT64_MAX),
			 MS(1));
	end(&scene);
}

static void test_holder_is_named_from_blockers_that_were_left_out(void **state)
{
	struct scene scene = begin(MS(9000), (struct timeline_options){.marker_budget = 10});
	struct span other_gil = span_of(SPAN_GIL_BLOCKER, 3, MS(200), MS(100), scene.parse);
	const struct marker *wait;

	/* The wait comes before its blockers, and the longest of them is not the main holder's. */
	add(&scene, SPAN_GIL_WAIT, 0, 0, MS(100), scene.parse);
	add(&scene, SPAN_GIL_BLOCKER, 2, 0, MS(20), scene.parse);
	for (int i = 0; i < 8000; i++)
		add(&scene, SPAN_GIL_BLOCKER, 1, MS(20) + i * 10000ULL, 9000,
		    i % 4 ? scene.render : scene.parse);
	other_gil.gil++;
	timeline_add(scene.timeline, &other_gil);
	add(&scene, SPAN_GIL_WAIT, 0, MS(200), MS(100), scene.parse);
	add(&scene, SPAN_GIL_BLOCKER, 2, MS(400), MS(100), scene.parse);
	for (int i = 0; i < 200000; i++)
		add(&scene, SPAN_GIL_BLOCKER, 1, MS(500) + i * 10000ULL, 9000, scene.render);
	add(&scene, SPAN_GIL_WAIT, 0, MS(400), MS(100), scene.parse);

	wait = find(&scene, 0, MARKER_GIL_WAIT, 0);
	assert_int_equal(wait->holder.thread, scene.threads[1]->key);
	assert_int_equal(wait->holder.stack, scene.render);
	assert_int_equal(wait->holder.ns, MS(72));
	assert_int_equal(find(&scene, 0, MARKER_GIL_WAIT, 1)->holder.ns, 0);
	assert_int_equal(find(&scene, 0, MARKER_GIL_WAIT, 2)->holder.thread, scene.threads[2]->key);
	end(&scene);
}

static struct scene two_holds(void)
{
	struct scene scene = begin(MS(100), (struct timeline_options){});

	scene.report->settings.uprobes = true;
	add(&scene, SPAN_GIL_HOLD, 0, MS(1), MS(9), EMPTY_STACK);
	add(&scene, SPAN_GIL_BLOCKER, 0, MS(2), MS(8), scene.parse);
	live(&scene, 0, STATE_ON_CPU, MS(30), EMPTY_STACK);
	live(&scene, 0, STATE_SLEEP, MS(20), scene.parse);
	add(&scene, SPAN_GIL_HOLD, 0, MS(55), MS(5), EMPTY_STACK);
	live(&scene, 0, STATE_ON_CPU, MS(50), EMPTY_STACK);
	return scene;
}

static void test_code_types_are_drawn_only_between_observed_holds(void **state)
{
	struct scene scene = two_holds();

	assert_marker(find(&scene, 0, MARKER_PYTHON_CODE, 1), MS(55), MS(60));
	assert_marker(find(&scene, 0, MARKER_NO_GIL, 0), MS(10), MS(55));
	assert_marker(find(&scene, 0, MARKER_NATIVE_CODE, 0), MS(10), MS(30));
	assert_marker(find(&scene, 0, MARKER_NATIVE_CODE, 1), MS(50), MS(55));
	assert_null(find(&scene, 0, MARKER_NATIVE_CODE, 2));
	assert_null(find(&scene, 0, MARKER_NO_GIL, 1));
	assert_null(find(&scene, 0, MARKER_BLOCKER, 0));
	end(&scene);

	scene = two_holds();
	scene.report->losses[LOSS_EVENTS] += 1;
	assert_marker(find(&scene, 0, MARKER_HOLD, 0), MS(1), MS(10));
	assert_null(find(&scene, 0, MARKER_NO_GIL, 0));
	assert_null(find(&scene, 0, MARKER_NATIVE_CODE, 0));
	end(&scene);
}

static void test_lost_time_is_a_gap(void **state)
{
	struct scene scene = begin(MS(100), (struct timeline_options){});

	spend(scene.threads[0], STATE_SLEEP, MS(5));
	live(&scene, 0, STATE_ON_CPU, MS(5), EMPTY_STACK);
	spend(scene.threads[0], STATE_GIL_WAIT, MS(30));
	live(&scene, 0, STATE_SLEEP, MS(40), scene.parse);
	spend(scene.threads[0], STATE_ON_CPU, MS(20));
	assert_marker(find(&scene, 0, MARKER_GAP, 0), MS(10), MS(40));
	assert_int_equal(weight_of(&scene, 0, STATE_UNKNOWN, -1, 0, 1), MS(5));
	assert_int_equal(weight_of(&scene, 0, STATE_UNKNOWN, -1, MS(10), MS(11)), MS(30));
	assert_int_equal(weight_of(&scene, 0, STATE_UNKNOWN, -1, MS(80), MS(81)), MS(20));
	assert_int_equal(weight_of(&scene, 0, STATE_GIL_WAIT, -1, 0, UINT64_MAX), 0);
	end(&scene);
}

static double sum_of(json_t *profile, const char *path)
{
	double sum = 0;
	size_t index;
	json_t *cell;

	json_array_foreach(at(profile, path), index, cell) sum += json_number_value(cell);
	return sum;
}

static void test_profile_survives_threads_that_the_report_folded(void **state)
{
	struct scene scene = begin(MS(100), (struct timeline_options){.cpu_delta = true});
	g_autofree char *first = nullptr;
	json_auto_t *profile = nullptr;
	struct results results = {.profile = scene.profile};
	char *second;

	live(&scene, 0, STATE_GIL_WAIT, MS(10) + 1, scene.parse);
	live(&scene, 0, STATE_ON_CPU, 7, EMPTY_STACK);
	add(&scene, SPAN_GIL_WAIT, 0, 0, MS(10) + 1, scene.parse);
	for (int stranger = 100; stranger < 70000; stranger++)
		add(&scene, SPAN_ON_CPU, stranger, 0, 5, EMPTY_STACK);
	add(&scene, SPAN_GIL_BLOCKER, 100, 0, MS(10), scene.render);
	scene.threads[2]->folded = 69900;
	spend(scene.threads[2], STATE_ON_CPU, MS(700));

	results.timeline = timeline_finish(scene.timeline, scene.profile);
	first = WRITTEN(gecko_write(out, &results));
	second = WRITTEN(gecko_write(out, &results));
	assert_string_equal(first, second);
	assert_contains(first, "\"endTime\":[10.000001,");
	assert_contains(first, "render (x.py:5)");
	profile = parse(second);
	assert_null(at(profile, "threads.0.markers.data.1.holder"));
	assert_integer_at(profile, "threads.0.markers.data.1.heldFor", 10);
	assert_int_equal(llround(sum_of(profile, "threads.0.samples.weight") * 1e6), MS(10) + 8);
	assert_int_equal(sum_of(profile, "threads.0.samples.threadCPUDelta"), 7);
	assert_integer_at(profile, "threads.1.samples.length", 0);
	assert_int_equal(sum_of(profile, "threads.2.samples.weight"), 700);
	end(&scene);
}

static void add_wall_row(struct scene *scene, int thread, enum thread_state state, uint32_t stack,
			 uint64_t ns)
{
	struct profile_row row = {
		.thread = scene->threads[thread],
		.stack = stack_push_label(scene->stacks, stack, state_label(state)),
		.state = state,
		.ns = ns,
	};

	g_array_append_val(scene->profile->rows[VIEW_WALL], row);
}

/* The timer hits the first half twice as often, so the view and the clock disagree on `parse`. */
static void test_stacks_weigh_what_the_wall_view_says_and_stay_in_place(void **state)
{
	struct scene scene = begin(MS(4000), (struct timeline_options){});
	uint32_t spike =
		stack_push(scene.stacks, scene.parse, stack_frame(scene.stacks, scene.render));
	uint32_t pooled = stack_push_label(scene.stacks, scene.render, LABEL_POOLED);

	for (int i = 0; i < 256; i++)
		add(&scene, SPAN_SAMPLE, 0, MS(i * 5), 0, i % 4 ? scene.parse : scene.render);
	for (int i = 0; i < 64; i++)
		add(&scene, SPAN_SAMPLE, 0, MS(1280 + i * 7.5), 0, spike);
	for (int i = 0; i < 128; i++)
		add(&scene, SPAN_SAMPLE, 0, MS(1760 + i * 12.5), 0,
		    i % 4 ? scene.render : scene.parse);
	live(&scene, 0, STATE_ON_CPU, MS(3360), EMPTY_STACK);
	add_wall_row(&scene, 0, STATE_ON_CPU, scene.parse, MS(224 * 7.5));
	add_wall_row(&scene, 0, STATE_ON_CPU, scene.render, MS(160 * 7.5));
	add_wall_row(&scene, 0, STATE_ON_CPU, spike, MS(64 * 7.5));
	live(&scene, 1, STATE_ON_CPU, MS(1), EMPTY_STACK);
	add_wall_row(&scene, 1, STATE_ON_CPU, pooled, MS(1));

	assert_totals(&scene, 0);
	assert_in_range(weight_of(&scene, 0, STATE_ON_CPU, scene.parse, 0, UINT64_MAX), MS(1679.99),
			MS(1680.01));
	assert_in_range(weight_of(&scene, 0, STATE_ON_CPU, spike, MS(1260), MS(1780)), MS(479.99),
			MS(480.01));
	assert_int_equal(weight_of(&scene, 1, STATE_ON_CPU, pooled, 0, UINT64_MAX), MS(1));
	end(&scene);
}

static void test_sampled_stops_lend_their_stacks_to_summed_time(void **state)
{
	struct scene scene = begin(MS(2000), (struct timeline_options){});
	struct thread_report *thread = scene.threads[0];

	scene.report->exact_stop_ns = MS(4);
	for (int i = 0; i < 128; i++) {
		struct span summed = span_of(SPAN_SUMMED, 1, thread->wall_ns, MS(9), EMPTY_STACK);
		struct span drawn = span_of(SPAN_OFF_CPU, 1, thread->wall_ns + MS(9), MS(1),
					    i < 64 ? scene.parse : scene.render);

		summed.state_ns[STATE_ON_CPU] = MS(6);
		summed.state_ns[STATE_SLEEP] = MS(3);
		drawn.state_ns[STATE_SLEEP] = MS(1);
		drawn.tags = IN_SHORT_STOP;
		timeline_add(scene.timeline, &summed);
		timeline_add(scene.timeline, &drawn);
		spend(thread, STATE_ON_CPU, MS(6));
		spend(thread, STATE_SLEEP, MS(4));
	}
	live(&scene, 0, STATE_SLEEP, MS(500), scene.parse);
	add_wall_row(&scene, 0, STATE_SLEEP, scene.parse, MS(756));
	add_wall_row(&scene, 0, STATE_SLEEP, scene.render, MS(256));

	assert_totals(&scene, 0);
	assert_null(find(&scene, 0, MARKER_GAP, 0));
	assert_null(find(&scene, 0, MARKER_OFF_CPU, 129));
	assert_in_range(weight_of(&scene, 0, STATE_SLEEP, scene.parse, 0, MS(641)), MS(255.99),
			MS(256.01));
	assert_in_range(weight_of(&scene, 0, STATE_SLEEP, scene.render, MS(639), MS(1280)),
			MS(255.99), MS(256.01));
	assert_int_equal(weight_of(&scene, 0, STATE_SLEEP, scene.parse, MS(1280), UINT64_MAX),
			 MS(500));
	assert_contains(scene.result->left_out, "shorter than 4.00ms");
	end(&scene);
}

static void test_spans_are_cut_at_the_start_of_the_window(void **state)
{
	struct scene scene = begin(MS(100), (struct timeline_options){});

	live(&scene, 0, STATE_ON_CPU, MS(10), EMPTY_STACK);
	live(&scene, 0, STATE_SLEEP, MS(90), scene.parse);
	scene.report->start_ns += MS(40);
	scene.threads[0]->wall_ns = scene.threads[0]->state_ns[STATE_SLEEP] = MS(60);
	scene.threads[0]->state_ns[STATE_ON_CPU] = 0;
	assert_totals(&scene, 0);
	assert_null(find(&scene, 0, MARKER_ON_CPU, 0));
	end(&scene);
}

static const char *text_at(json_t *profile, const char *path)
{
	assert_true(json_is_integer(at(profile, path)));
	return json_string_value(json_array_get(at(profile, "shared.stringArray"),
						json_integer_value(at(profile, path))));
}

static void test_markers_name_the_reason_the_waker_and_a_blocked_loop(void **state)
{
	struct scene scene = begin(MS(100), (struct timeline_options){});
	struct span sleep = span_of(SPAN_OFF_CPU, 1, 0, MS(50), scene.parse);
	struct results results = {.profile = scene.profile};
	json_auto_t *profile = nullptr;

	sleep.state_ns[STATE_SLEEP] = MS(50);
	sleep.activity = SLEEP_LOCK;
	sleep.peer_tid = 2;
	sleep.peer_stack = scene.render;
	timeline_add(scene.timeline, &sleep);
	add(&scene, SPAN_LOOP_STALL, 0, 0, MS(20), scene.parse);
	add(&scene, SPAN_LOOP_STALL, 0, MS(20), MS(40), scene.parse);
	scene.report->exact_stop_ns = MS(2);
	results.timeline = timeline_finish(scene.timeline, scene.profile);
	profile = parse(WRITTEN(gecko_write(out, &results)));
	assert_string_equal(text_at(profile, "threads.0.markers.data.0.reason"), "lock");
	assert_integer_at(profile, "threads.0.markers.data.0.waker", 2);
	assert_string_equal(text_at(profile, "threads.0.markers.data.0.wakerFunction"),
			    "render (x.py:5)");
	assert_string_equal(text_at(profile, "threads.0.markers.name.1"), "Event Loop Blocked");
	assert_integer_at(profile, "threads.0.markers.length", 2);
	assert_integer_at(profile, "threads.0.markers.endTime.1", 60);
	assert_string_equal(text_at(profile, "threads.0.markers.data.1.function"),
			    "parse (x.py:2)");
	assert_contains(json_string_value(at(profile, "meta.extra.0.entries.1.value")), "2.00ms");
	end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_budget_keeps_the_longest_and_exact_weights),
		cmocka_unit_test(test_countless_stacks_keep_the_totals_and_the_heaviest),
		cmocka_unit_test(test_cpu_time_follows_the_count_of_samples),
		cmocka_unit_test(test_holder_is_named_from_blockers_that_were_left_out),
		cmocka_unit_test(test_code_types_are_drawn_only_between_observed_holds),
		cmocka_unit_test(test_lost_time_is_a_gap),
		cmocka_unit_test(test_profile_survives_threads_that_the_report_folded),
		cmocka_unit_test(test_stacks_weigh_what_the_wall_view_says_and_stay_in_place),
		cmocka_unit_test(test_sampled_stops_lend_their_stacks_to_summed_time),
		cmocka_unit_test(test_spans_are_cut_at_the_start_of_the_window),
		cmocka_unit_test(test_markers_name_the_reason_the_waker_and_a_blocked_loop),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
