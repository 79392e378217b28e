#include "reports.h"

#include <sanitizer/allocator_interface.h>

#include "report/folded.h"

struct scene {
	struct report *report;
	struct process_report *process;
	struct stack_table *stacks;
	struct profile *profile;
};

static int set_up(void **state)
{
	struct scene *scene = *state = g_new(struct scene, 1);

	scene->report = make_report(NS_PER_SECOND);
	scene->process = make_process(scene->report, 7, GIL_SCHEDULER);
	scene->stacks = stack_table_new();
	scene->profile = profile_new(scene->report, scene->stacks);
	return 0;
}

static int tear_down(void **state)
{
	g_autofree struct scene *scene = *state;

	profile_free(scene->profile);
	stack_table_free(scene->stacks);
	report_free(scene->report);
	return 0;
}

static void add_row(struct scene *scene, const char *thread, struct frame frame, uint64_t ns)
{
	struct profile_row row = {.process = scene->process,
				  .thread =
					  thread ? make_thread(scene->process, 8, thread) : nullptr,
				  .stack = stack_push(scene->stacks, EMPTY_STACK, &frame),
				  .tags = 0,
				  .ns = ns};

	g_array_append_val(scene->profile->rows[VIEW_WALL], row);
}

static struct frame label(const char *text)
{
	return (struct frame){.kind = FRAME_LABEL, .function = text};
}

static void assert_folded(const struct scene *scene, const char *expected)
{
	g_autofree char *text =
		WRITTEN(folded_write(out, &(struct results){.profile = scene->profile}));

	assert_string_equal(text, expected);
}

static void test_lines_are_merged_and_sorted(void **state)
{
	struct scene *scene = *state;

	assert_folded(scene, "");
	add_row(scene, "b",
		(struct frame){.kind = FRAME_PYTHON,
			       .function = "f",
			       .file = "x.py",
			       .line = 3,
			       .first_line = 1},
		1000);
	add_row(scene, "a", label("[sleep]"), 5000);
	add_row(scene, "b",
		(struct frame){.kind = FRAME_PYTHON,
			       .function = "f",
			       .file = "x.py",
			       .line = 3,
			       .first_line = 2},
		2000);
	add_row(scene, nullptr, label(label_text(LABEL_GIL_FREE)), 7000);
	assert_folded(scene, "[GIL free] 7\na;[sleep] 5\nb;f (x.py:3) 3\n");
	make_process(scene->report, 9, GIL_SCHEDULER);
	assert_folded(scene, "app (7);[GIL free] 7\napp (7);a;[sleep] 5\napp (7);b;f (x.py:3) 3\n");
}

static void add_chain(struct scene *scene, const char *functions, int first_line)
{
	struct profile_row row = {.process = scene->process, .ns = 1000};

	for (; *functions; functions++)
		row.stack = stack_push(scene->stacks, row.stack,
				       &(struct frame){.kind = FRAME_NATIVE,
						       .function = (char[]){*functions, 0},
						       .first_line = first_line});
	g_array_append_val(scene->profile->rows[VIEW_WALL], row);
}

static void test_outer_names_decide_the_order(void **state)
{
	add_chain(*state, "aca", 1);
	add_chain(*state, "abz", 1);
	add_chain(*state, "ab", 1);
	add_chain(*state, "abz", 2);
	add_chain(*state, "abyz", 2);
	assert_folded(*state, "a;b 1\na;b;y;z 1\na;b;z 2\na;c;a 1\n");
}

static ssize_t note_peak(void *peak, const char *data, size_t size)
{
	*(size_t *)peak = MAX(*(size_t *)peak, __sanitizer_get_current_allocated_bytes());
	return (ssize_t)size;
}

static void test_memory_does_not_grow_with_depth(void **state)
{
	g_autofree char *functions = g_strnfill(500, 'f');
	struct scene *scene = *state;
	GArray *rows = scene->profile->rows[VIEW_WALL];
	size_t before, peak = 0;
	FILE *out = fopencookie(&peak, "w", (cookie_io_functions_t){.write = note_peak});

	add_chain(scene, functions, 0);
	for (int line = 1; line < 2000; line++) {
		struct profile_row row = g_array_index(rows, struct profile_row, 0);

		row.stack = stack_push(
			scene->stacks, row.stack,
			&(struct frame){.function = "leaf", .file = "x.py", .line = line});
		g_array_append_val(rows, row);
	}
	before = __sanitizer_get_current_allocated_bytes();
	folded_write(out, &(struct results){.profile = scene->profile});
	fclose(out);
	assert_in_range(peak - before, 1, rows->len * 500);
}

static void test_rounding_keeps_the_total(void **state)
{
	for (const char *name = "abcde"; *name; name++)
		add_row(*state, (char[]){*name, 0}, label("x"), 400);
	assert_folded(*state, "b;x 1\nd;x 1\n");
}

static void test_names_cannot_break_a_line(void **state)
{
	add_row(*state, "a;b\n",
		(struct frame){.kind = FRAME_PYTHON,
			       .function = "f;",
			       .file = "\033.py",
			       .line = 0,
			       .first_line = 0},
		1000);
	add_row(*state, "",
		(struct frame){.kind = FRAME_NATIVE,
			       .function = "step 12",
			       .file = "",
			       .line = 0,
			       .first_line = 0},
		1000);
	assert_folded(*state, "[thread 8];step 12_ 1\na\\x3bb\\x0a;f\\x3b (\\x1b.py) 1\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_lines_are_merged_and_sorted, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(test_outer_names_decide_the_order, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(test_memory_does_not_grow_with_depth, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(test_rounding_keeps_the_total, set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_names_cannot_break_a_line, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
