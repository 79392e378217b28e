#include "reports.h"

#include "analysis/stall_groups.h"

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
			 NULL, now);
}

static void describe(const struct stall_group *group, void *text)
{
	g_string_append_printf(text, "%zu%s;", group->count, group->first->ongoing ? "+" : "");
}

static void assert_tells(struct stall_groups *groups, uint64_t now, bool last, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);

	stall_groups_tell(groups, now, last, describe, text);
	assert_string_equal(text->str, expected);
}

static void test_group_waits_for_its_stragglers(void **state)
{
	struct stall_groups *groups = stall_groups_new();

	add(groups, 1, 7, 60 * MS, false);
	add(groups, 2, 8, 60 * MS, false);
	assert_int_equal(stall_groups_due_ns(groups), 160 * MS);
	add(groups, 3, 7, 160 * MS, true);
	assert_tells(groups, 160 * MS, false, "1;");
	add(groups, 3, 7, 200 * MS, false);
	assert_tells(groups, 260 * MS, false, "2;");
	assert_tells(groups, 300 * MS, true, "");
	assert_true(stall_groups_due_ns(groups) == UINT64_MAX);
	stall_groups_free(groups);
}

static void test_endless_stall_is_told_at_doubling_ages(void **state)
{
	struct stall_groups *groups = stall_groups_new();

	for (uint64_t second = 1; second <= 2300; second++) {
		bool due = second <= 1024 ? !(second & (second - 1)) : second % 600 == 424;

		add(groups, 1, 7, second * NS_PER_SECOND, true);
		add(groups, 2, 7, second * NS_PER_SECOND, true);
		assert_tells(groups, second * NS_PER_SECOND, false, due ? "2+;" : "");
	}
	/* The other's end was lost. */
	add(groups, 1, 7, 2301 * NS_PER_SECOND, true);
	assert_tells(groups, 2301 * NS_PER_SECOND, true, "1+;");
	stall_groups_free(groups);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_group_waits_for_its_stragglers),
		cmocka_unit_test(test_endless_stall_is_told_at_doubling_ages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
