#include "profiles.h"

#include "analysis/flame_owners.h"
#include "report/html_threads.h"

#define AMPLE_BYTES 100000000

struct scene {
	struct stack_table *stacks;
	GArray *samples;
	struct flame tree;
};

static int set_up(void **state)
{
	struct scene *scene = *state = g_new0(struct scene, 1);

	scene->stacks = stack_table_new();
	scene->samples = g_array_new(FALSE, FALSE, sizeof(struct flame_sample));
	return 0;
}

static int tear_down(void **state)
{
	g_autofree struct scene *scene = *state;

	flame_clear(&scene->tree);
	g_array_unref(scene->samples);
	stack_table_free(scene->stacks);
	return 0;
}

/* `path` is such as "main;load;parse". */
static void add_sample(struct scene *scene, const char *path, uint32_t group, uint64_t ns)
{
	g_auto(GStrv) names = g_strsplit(path, ";", -1);
	struct flame_sample sample = {EMPTY_STACK, group, ns};

	for (char **name = names; *name; name++)
		sample.stack =
			stack_push(scene->stacks, sample.stack, &(struct frame){.function = *name});
	g_array_append_val(scene->samples, sample);
}

static void build(struct scene *scene, bool inverted, size_t budget_bytes)
{
	struct flame_builder *builder = flame_builder_new(scene->stacks);

	flame_clear(&scene->tree);
	scene->tree = flame_build(builder, scene->samples, inverted, budget_bytes);
	flame_builder_free(builder);
}

/* Lists each node as "parent>name=ns", followed by its cells as "(group:ns)". */
static void assert_tree(const struct scene *scene, const char *expected)
{
	g_autoptr(GString) text = g_string_new(nullptr);

	for (unsigned i = 1; i < scene->tree.nodes->len; i++) {
		const struct flame_node *node = flame_node(&scene->tree, i);

		g_string_append_printf(
			text, "%s%u>%s=%lu", i > 1 ? " " : "", node->parent,
			node->frame == FLAME_THIN
				? "thin"
				: stack_table_frame(scene->stacks, node->frame)->function,
			node->ns);
		for (unsigned j = 0; j < node->cell_count; j++)
			g_string_append_printf(text, "(%u:%lu)",
					       flame_cell(&scene->tree, node, j)->group,
					       flame_cell(&scene->tree, node, j)->ns);
	}
	assert_string_equal(text->str, expected);
}

static void test_stacks_are_summed_widest_first(void **state)
{
	struct scene *scene = *state;

	build(scene, false, AMPLE_BYTES);
	assert_tree(scene, "");
	add_sample(scene, "main;load;parse", 1, 30);
	add_sample(scene, "main;save;parse", 1, 40);
	add_sample(scene, "main;load;parse", 0, 20);
	add_sample(scene, "main;load", 1, 5);
	add_sample(scene, "main;load;parse", 1, 1);
	add_sample(scene, "main;never", 1, 0);
	build(scene, false, AMPLE_BYTES);
	assert_tree(scene, "0>main=96 1>load=56(1:5) 2>parse=51(0:20)(1:31) 1>save=40 "
			   "4>parse=40(1:40)");
	build(scene, true, AMPLE_BYTES);
	assert_tree(scene, "0>parse=91 1>load=51 2>main=51(0:20)(1:31) 1>save=40 4>main=40(1:40) "
			   "0>load=5 6>main=5(1:5)");
	assert_int_equal(scene->tree.widest_merged_ns, 0);
}

static void add_crowd(struct scene *scene)
{
	for (unsigned i = 0; i < 1000; i++) {
		g_autofree char *path = g_strdup_printf("main;view%u;query", i);

		add_sample(scene, path, i % 2, 1 + i % 2);
	}
	add_sample(scene, "main;render", 0, 100);
}

static void test_merged_frames_keep_their_time_and_group(void **state)
{
	struct scene *scene = *state;

	add_crowd(scene);
	build(scene, false, 190);
	assert_tree(scene, "0>main=1600 1>render=100(0:100) 1>thin=1500(0:500)(1:1000)");
	assert_int_equal(scene->tree.widest_merged_ns, 2);
	assert_in_range(scene->tree.bytes, 1, 190);
}

/* Inverting the upright tree would lose `query`, which there is only in thin frames. */
static void test_inverted_tree_keeps_a_function_with_many_callers(void **state)
{
	struct scene *scene = *state;

	add_crowd(scene);
	build(scene, true, 230);
	assert_tree(scene,
		    "0>query=1500 0>render=100 2>main=100(0:100) 1>thin=1500(0:500)(1:1000)");
}

static void test_deep_stacks_keep_their_order(void **state)
{
	struct scene *scene = *state;
	g_autoptr(GString) path = g_string_new("0");

	for (int depth = 1; depth < 300; depth++) {
		g_string_append_printf(path, ";%d", depth);
		add_sample(scene, path->str, 0, 1);
	}
	build(scene, false, AMPLE_BYTES);
	assert_int_equal(scene->tree.nodes->len, 301);
	for (unsigned i = 1; i <= 300; i++) {
		const struct flame_node *node = flame_node(&scene->tree, i);

		assert_int_equal(node->parent, i - 1);
		assert_int_equal(strtol(stack_table_frame(scene->stacks, node->frame)->function,
					nullptr, 10),
				 i - 1);
		assert_int_equal(node->ns, MIN(299, 301 - i));
	}
}

/* Each process has 5 threads that work for as many milliseconds as its number. */
static void test_past_the_limits_threads_and_processes_are_summed(void **state)
{
	struct case_file *file = *state;
	g_autoptr(GPtrArray) set = flame_set_new();
	struct flame_graph *graph = flame_set_add(set, "wall", "", "", FLAME_MAIN);
	unsigned entries[OWNER_OTHER_PROCESSES + 1] = {};
	g_autofree uint64_t *sampled_ns = nullptr;
	struct flame_owners *owners;

	for (int number = 1; number <= 100; number++) {
		add_process(file, 1000 * number, GIL_SCHEDULER);
		for (int i = 0; i < 5; i++)
			runs(file, add_thread(file, "worker"), own(file, "work"), 0, number);
	}
	file->short_lived = true;
	owners = flame_owners_new(file->report, diagnose(file)->waits);
	flame_owners_add_view(owners, graph, file->profile, VIEW_WALL);
	sampled_ns = g_new0(uint64_t, owners->list->len);
	for (unsigned i = 0; i < graph->samples->len; i++) {
		struct flame_sample sample = g_array_index(graph->samples, struct flame_sample, i);

		sampled_ns[sample.group / TONE_COUNT] += sample.ns;
	}
	for (unsigned i = 0; i < owners->list->len; i++) {
		assert_int_equal(sampled_ns[i], flame_owner(owners, i)->sum.wall_ns);
		entries[flame_owner(owners, i)->kind]++;
	}
	assert_int_equal(flame_owner(owners, 0)->process->pid, 100000);
	assert_int_equal(entries[OWNER_NO_THREAD], MAX_OWNER_PROCESSES);
	assert_int_equal(entries[OWNER_THREAD], MAX_OWNER_THREADS);
	assert_int_equal(entries[OWNER_OTHER_THREADS], MAX_OWNER_PROCESSES - MAX_OWNER_THREADS / 5);
	assert_int_equal(sampled_ns[owners->list->len - 1], 5 * (36 * 37 / 2) * MS);
	flame_owners_free(owners);
}

static void test_a_thread_whose_gil_was_not_watched_shows_no_zero(void **state)
{
	struct case_file *file = *state;
	struct thread_report *thread = add_thread(file, "worker");
	g_autofree char *watched = nullptr, *unwatched = nullptr;
	struct flame_owners *owners;

	runs(file, thread, own(file, "work"), 0, 5000);
	owners = flame_owners_new(file->report, diagnose(file)->waits);
	watched = WRITTEN(html_threads_write_table(out, owners));
	thread->counters[COUNTER_GIL_GAP_NS] = 2000 * MS;
	unwatched = WRITTEN(html_threads_write_table(out, owners));
	flame_owners_free(owners);

	assert_contains(watched, "</div></td><td>50.0%</td><td>0.0%</td>");
	assert_contains(watched, "<td>0</td>");
	assert_contains(unwatched, "</div></td><td>50.0%</td><td>-</td>");
	assert_null(strstr(unwatched, "<td>0</td>"));
}

#define TREE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(test_stacks_are_summed_widest_first),
		TREE_TEST(test_merged_frames_keep_their_time_and_group),
		TREE_TEST(test_inverted_tree_keeps_a_function_with_many_callers),
		TREE_TEST(test_deep_stacks_keep_their_order),
		TEST(test_past_the_limits_threads_and_processes_are_summed),
		TEST(test_a_thread_whose_gil_was_not_watched_shows_no_zero),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
