#include "reports.h"

#include "report/stall_log.h"

#define MS NS_PER_MS

static void add(struct stall_groups *groups, int tid, uint64_t hold_number, uint64_t now,
		bool ongoing)
{
	stall_groups_add(groups,
			 &(struct stall_report){
				 .duration_ns = now,
				 .ongoing = ongoing,
				 .switch_interval_ns = 5 * MS,
				 .waiter = {tid, "waiter", EMPTY_STACK},
				 .holder = {99, "holder", EMPTY_STACK},
				 .hold_number = hold_number,
				 .hold_ns = now,
			 },
			 nullptr, now);
}

static void describe(const struct stall_group *group, void *text)
{
	g_string_append_printf(text, "%zu%s;", group->count, group->first->ongoing ? "+" : "");
}

static void assert_reports(struct stall_groups *groups, uint64_t now, bool last,
			   const char *expected)
{
	g_autoptr(GString) text = g_string_new(nullptr);

	stall_groups_report(groups, now, last, describe, text);
	assert_string_equal(text->str, expected);
}

static void test_group_waits_for_its_stragglers(void **state)
{
	struct stall_groups *groups = stall_groups_new();

	add(groups, 1, 7, 60 * MS, false);
	add(groups, 2, 8, 60 * MS, false);
	assert_int_equal(stall_groups_due_ns(groups), 160 * MS);
	add(groups, 3, 7, 160 * MS, true);
	assert_reports(groups, 160 * MS, false, "1;");
	add(groups, 3, 7, 200 * MS, false);
	assert_reports(groups, 260 * MS, false, "2;");
	assert_reports(groups, 300 * MS, true, "");
	assert_true(stall_groups_due_ns(groups) == UINT64_MAX);
	stall_groups_free(groups);
}

static void note_cause(const struct stall_group *group, void *cause)
{
	*(enum stall_cause *)cause = group->cause;
}

/* Of a wait of 700 ms. */
static enum stall_cause cause_of(uint64_t hold_ms, uint32_t holder_tags)
{
	struct stall_groups *groups = stall_groups_new();
	enum stall_cause cause = STALL_UNKNOWN;

	stall_groups_add(groups,
			 &(struct stall_report){
				 .duration_ns = 700 * MS,
				 .switch_interval_ns = 5 * MS,
				 .waiter = {1, "waiter", EMPTY_STACK},
				 .holder = {99, "holder", EMPTY_STACK},
				 .hold_ns = hold_ms * MS,
				 .holder_tags = holder_tags,
			 },
			 nullptr, 0);
	stall_groups_report(groups, 0, true, note_cause, &cause);
	stall_groups_free(groups);
	return cause;
}

static void test_one_slow_hold_does_not_explain_a_run_of_retakes(void **state)
{
	assert_int_equal(cause_of(20, IN_RETAKES), STALL_RETAKES);
	assert_int_equal(cause_of(400, IN_RETAKES), STALL_HOLD);
	assert_int_equal(cause_of(20, 0), STALL_HOLD);
}

static void test_a_holder_without_a_cpu_is_not_blamed(void **state)
{
	assert_int_equal(cause_of(690, IN_PREEMPTED_HOLD), STALL_PREEMPTED);
	assert_int_equal(cause_of(10, IN_PREEMPTED_HOLD), STALL_TURNS);
}

static void test_endless_stall_is_reported_at_doubling_ages(void **state)
{
	struct stall_groups *groups = stall_groups_new();

	for (uint64_t second = 1; second <= 2300; second++) {
		bool due = second <= 1024 ? !(second & (second - 1)) : second % 600 == 424;

		add(groups, 1, 7, second * NS_PER_SECOND, true);
		add(groups, 2, 7, second * NS_PER_SECOND, true);
		assert_reports(groups, second * NS_PER_SECOND, false, due ? "2+;" : "");
	}
	/* The other's end was lost. */
	add(groups, 1, 7, 2301 * NS_PER_SECOND, true);
	assert_reports(groups, 2301 * NS_PER_SECOND, true, "1+;");
	stall_groups_free(groups);
}

static uint32_t call(struct stack_table *stacks, uint32_t parent, const char *function,
		     const char *file)
{
	return stack_push(
		stacks, parent,
		&(struct frame){
			.kind = FRAME_PYTHON, .function = function, .file = file, .line = 7});
}

static void test_each_step_of_a_loop_is_its_own_group(void **state)
{
	struct stall_groups *groups = stall_groups_new();
	struct stack_table *stacks = stack_table_new();
	struct stall_report step = {.of_loop = true, .duration_ns = 60 * MS, .waiter.tid = 1};

	stall_groups_add(groups, &step, stacks, 60 * MS);
	step.start_ns = 61 * MS;
	stall_groups_add(groups, &step, stacks, 121 * MS);
	/* The same thread waits for the GIL within a third step. */
	step.start_ns = 122 * MS;
	step.ongoing = true;
	stall_groups_add(groups, &step, stacks, NS_PER_SECOND);
	add(groups, 1, 7, NS_PER_SECOND, true);
	assert_reports(groups, NS_PER_SECOND, false, "1+;1;1;1+;");
	stack_table_free(stacks);
	stall_groups_free(groups);
}

struct log {
	struct stall_totals *totals;
	FILE *out;
};

static void write_entry(const struct stall_group *group, void *context)
{
	struct origins *origins = origins_new(group->stacks, nullptr);
	struct log *log = context;

	stall_log_write(log->out, group, origins, stall_totals_add(log->totals, group, origins),
			nullptr);
	origins_free(origins);
}

#define LIB "/usr/lib/python3.11/"

/* `holder` decodes JSON for 200 ms, while a request and an idle worker want the GIL. */
static void log_hold(struct log *log, const char *holder, uint64_t start_ns)
{
	struct stall_groups *groups = stall_groups_new();
	struct stack_table *stacks = stack_table_new();
	uint32_t thread = call(stacks, EMPTY_STACK, "Thread._bootstrap", LIB "threading.py");
	uint32_t worker = call(stacks, thread, "_worker", LIB "concurrent/futures/thread.py");
	uint32_t job = call(stacks, worker, "_WorkItem.run", LIB "concurrent/futures/thread.py");
	uint32_t held = call(stacks, call(stacks, job, "view", "shop.py"), holder, "shop.py");
	struct stall_report stall = {
		.start_ns = start_ns,
		.duration_ns = 200 * MS,
		.switch_interval_ns = 5 * MS,
		.waiter = {1, "busy", call(stacks, job, "reply", "shop.py")},
		.holder = {9, "holder", call(stacks, held, "raw_decode", LIB "json/decoder.py")},
		.hold_ns = 195 * MS,
	};

	stall_groups_add(groups, &stall, stacks, start_ns);
	stall.waiter = (struct stall_party){2, "parked", worker};
	stall_groups_add(groups, &stall, stacks, start_ns);
	stall_groups_report(groups, start_ns, true, write_entry, log);
	stack_table_free(stacks);
	stall_groups_free(groups);
}

static char *log_of(struct log *log, const char *holder, uint64_t second)
{
	return WRITTEN((log->out = out, log_hold(log, holder, second * NS_PER_SECOND)));
}

static void test_text_shows_own_code_once_a_minute_and_sums_it(void **state)
{
	struct log log = {.totals = stall_totals_new()};
	g_autofree char *first = log_of(&log, "load", 1), *repeat = log_of(&log, "load", 2);
	g_autofree char *other = log_of(&log, "parse", 3), *later = log_of(&log, "load", 62);
	g_autofree char *totals = WRITTEN(stall_log_write_totals(out, log.totals));

	assert_string_equal(strchr(first, '\n'),
			    "\n"
			    "  held by holder (9) for at least 195ms\n"
			    "      raw_decode (json/decoder.py:7)\n"
			    "      load (shop.py:7)\n"
			    "      view (shop.py:7)\n"
			    "  waiting: busy (1) 200ms, in reply (shop.py:7)\n"
			    "  and 1 more, idle or elsewhere, which --json lists\n");
	assert_string_equal(strchr(repeat, ','), ", again held in load (shop.py:7)\n");
	assert_contains(other, "held by");
	assert_contains(later, "held by");
	assert_string_equal(totals, " STALLS   TOTAL LONGEST  CULPRIT\n"
				    "      3   600ms   200ms  load (shop.py:7) held the GIL\n"
				    "      1   200ms   200ms  parse (shop.py:7) held the GIL\n");
	stall_totals_free(log.totals);
}

static void test_totals_are_bounded_and_lose_no_stall(void **state)
{
	struct log log = {.totals = stall_totals_new()};
	g_autoptr(GPtrArray) ranked = nullptr;
	g_autofree char *totals = nullptr;

	for (int i = 0; i < MAX_STALL_TOTALS + 50; i++) {
		g_autofree char *name = g_strdup_printf("generated_%d", i);

		free(log_of(&log, name, 1));
	}
	ranked = stall_totals_rank(log.totals);
	assert_int_equal(ranked->len, MAX_STALL_TOTALS + 1);
	totals = WRITTEN(stall_log_write_totals(out, log.totals));
	assert_contains(totals, "   1040    208s   200ms  all others\n");
	stall_totals_free(log.totals);
}

static void describe_pause(const struct pause *pause, void *text)
{
	g_string_append_printf(text, "%d%s;", (int)(pause->stopped_ns / MS),
			       pause->ongoing ? "+" : "");
}

static void test_a_stop_is_reported_as_it_lasts_and_then_whole(void **state)
{
	static const uint64_t stopped_ms[] = {10, 0, 300, 1000, 1000, 200, 0, 70};
	g_autoptr(GString) text = g_string_new(nullptr);
	struct pauses *pauses = pauses_new(50 * MS);

	for (size_t i = 0; i < G_N_ELEMENTS(stopped_ms); i++) {
		struct report *report = make_report(NS_PER_SECOND);
		struct process_report *process = make_process(report, 1, GIL_SCHEDULER);

		for (int tid = 1; tid <= 2; tid++)
			make_thread(process, tid, "thread")
				->counters[sleep_counter(SLEEP_STOPPED)] = stopped_ms[i] * MS;
		pauses_add(pauses, report, i + 1 == G_N_ELEMENTS(stopped_ms), describe_pause, text);
		report_free(report);
	}
	assert_string_equal(text->str, "1300+;2500;70;");
	pauses_free(pauses);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_group_waits_for_its_stragglers),
		cmocka_unit_test(test_one_slow_hold_does_not_explain_a_run_of_retakes),
		cmocka_unit_test(test_a_holder_without_a_cpu_is_not_blamed),
		cmocka_unit_test(test_endless_stall_is_reported_at_doubling_ages),
		cmocka_unit_test(test_each_step_of_a_loop_is_its_own_group),
		cmocka_unit_test(test_text_shows_own_code_once_a_minute_and_sums_it),
		cmocka_unit_test(test_totals_are_bounded_and_lose_no_stall),
		cmocka_unit_test(test_a_stop_is_reported_as_it_lasts_and_then_whole),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
