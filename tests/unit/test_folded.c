#include "reports.h"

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
				  .thread = thread ? make_thread(scene->process, 8, thread) : NULL,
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
	add_row(scene, NULL, label(label_text(LABEL_GIL_FREE)), 7000);
	assert_folded(scene, "[GIL free] 7\na;[sleep] 5\nb;f (x.py:3) 3\n");
	make_process(scene->report, 9, GIL_SCHEDULER);
	assert_folded(scene, "app (7);[GIL free] 7\napp (7);a;[sleep] 5\napp (7);b;f (x.py:3) 3\n");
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
		cmocka_unit_test_setup_teardown(test_rounding_keeps_the_total, set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_names_cannot_break_a_line, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
