#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glib.h>
#include <sanitizer/allocator_interface.h>

#include "model/stacks.h"

#define LIMIT (1 << 20)

static uint32_t push_numbered(struct stack_table *table, uint32_t parent, int number)
{
	char name[32];

	g_snprintf(name, sizeof(name), "function_%d", number);
	return stack_push(table, parent, &(struct frame){.function = name, .file = "app.py"});
}

static void a_full_table_stops_growing_and_keeps_what_it_has(void **state)
{
	size_t before = __sanitizer_get_current_allocated_bytes();
	struct stack_table *table = stack_table_new();
	uint32_t first, last = EMPTY_STACK, refused = 0;

	stack_table_set_limit(table, LIMIT);
	first = push_numbered(table, EMPTY_STACK, 0);
	for (int i = 1; i < 30000; i++) {
		last = push_numbered(table, push_numbered(table, first, i), 0);
		refused += stack_ends_in(table, last, LABEL_PAST_LIMIT);
	}
	assert_in_range(refused, 20000, 29000);
	assert_int_equal(stack_table_refusals(table), refused);
	assert_int_equal(stack_parent(table, last), EMPTY_STACK);
	assert_int_equal(push_numbered(table, EMPTY_STACK, 0), first);
	assert_int_equal(stack_parent(table, stack_push_label(table, first, LABEL_SLEEP)), first);
	assert_string_equal(stack_table_intern(table, "new"), label_text(LABEL_PAST_LIMIT));

	for (int i = 0; i < 100000; i++)
		first = stack_push_label(table, first, LABEL_GC);
	assert_true(stack_ends_in(table, first, LABEL_GC));
	assert_int_equal(stack_parent(table, first), last);
	assert_in_range(__sanitizer_get_current_allocated_bytes() - before, LIMIT / 2,
			LIMIT * 5 / 4);
	stack_table_free(table);
}

static void retaining_keeps_the_chosen_stacks_and_their_parents(void **state)
{
	struct stack_table *table = stack_table_new();
	uint32_t dropped = push_numbered(table, EMPTY_STACK, 1);
	uint32_t kept = push_numbered(table, push_numbered(table, EMPTY_STACK, 2), 3);
	uint32_t ids[4] = {};

	ids[kept] = true;
	stack_table_retain(table, ids);
	assert_int_equal(ids[dropped], EMPTY_STACK);
	assert_int_equal(stack_table_stack_count(table), 3);
	assert_string_equal(stack_frame(table, ids[kept])->function, "function_3");
	assert_string_equal(stack_frame(table, stack_parent(table, ids[kept]))->function,
			    "function_2");
	stack_table_free(table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_table_stops_growing_and_keeps_what_it_has),
		cmocka_unit_test(retaining_keeps_the_chosen_stacks_and_their_parents),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
