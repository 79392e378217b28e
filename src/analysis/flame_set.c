#include "analysis/flame_set.h"

#include "base/compare.h"

static void graph_free(void *pointer)
{
	struct flame_graph *graph = pointer;

	flame_clear(&graph->trees[0]);
	flame_clear(&graph->trees[1]);
	g_array_unref(graph->samples);
	g_free(graph->about);
	g_free(graph->title);
	g_free(graph->id);
	g_free(graph);
}

GPtrArray *flame_set_new(void)
{
	return g_ptr_array_new_with_free_func(graph_free);
}

struct flame_graph *flame_set_add(GPtrArray *set, const char *id, const char *title,
				  const char *about, enum flame_priority priority)
{
	struct flame_graph *graph = g_new(struct flame_graph, 1);

	*graph = (struct flame_graph){
		.id = g_strdup(id),
		.title = g_strdup(title),
		.about = g_strdup(about),
		.priority = priority,
		.samples = g_array_new(FALSE, FALSE, sizeof(struct flame_sample))};
	g_ptr_array_add(set, graph);
	return graph;
}

static int by_need(const void *left, const void *right)
{
	const struct flame_graph *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->samples->len / a->priority, b->samples->len / b->priority);
}

/* The smallest graphs go first, so that the largest get what those leave unused. */
void flame_set_build(GPtrArray *set, const struct stack_table *stacks, size_t budget_bytes)
{
	struct flame_builder *builder = flame_builder_new(stacks);
	g_autoptr(GPtrArray) order = g_ptr_array_new();
	size_t shares = 0;

	g_ptr_array_extend(order, set, nullptr, nullptr);
	g_ptr_array_sort(order, by_need);
	for (unsigned i = 0; i < order->len; i++)
		shares += 2 * ((struct flame_graph *)order->pdata[i])->priority;
	for (unsigned i = 0; shares; i++) {
		struct flame_graph *graph = order->pdata[i / 2];
		struct flame *tree = &graph->trees[i % 2];

		*tree = flame_build(builder, graph->samples, i % 2,
				    budget_bytes / shares * graph->priority);
		budget_bytes -= MIN(budget_bytes, tree->bytes);
		shares -= graph->priority;
	}
	flame_builder_free(builder);
}

struct flame_sample flame_sample_of(const struct waits *waits, const struct profile_row *row,
				    unsigned owner)
{
	unsigned tone = waits_is_idle(waits, row) ? TONE_IDLE : row->state;

	return (struct flame_sample){row->stack, owner * TONE_COUNT + tone, row->ns};
}

void flame_tones_of(const struct thread_report *thread, uint64_t working_ns,
		    uint64_t tone_ns[TONE_COUNT])
{
	for (int state = 0; state < STATE_COUNT; state++)
		tone_ns[state] = thread->state_ns[state];
	tone_ns[TONE_IDLE] =
		MIN(thread->wall_ns - MIN(thread->wall_ns, working_ns), tone_ns[STATE_SLEEP]);
	tone_ns[STATE_SLEEP] -= tone_ns[TONE_IDLE];
}
