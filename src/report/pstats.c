/*
 * A marshalled dict from (file, line, name) to (calls, calls, own seconds, cumulative seconds,
 * callers), where callers is a dict of the same without the last item.
 */
#include "report/pstats.h"

#include <endian.h>
#include <string.h>

#include "report/catalog.h"

struct times {
	uint64_t own_ns;
	uint64_t cumulative_ns;
	uint32_t counted_for; /* the last stack added, so that recursion counts once */
	GHashTable *callers;  /* from function index to struct times; nullptr in a caller's entry */
};

struct call_graph {
	const struct stack_table *stacks;
	struct catalog catalog;
	uint32_t *functions; /* by frame id: the function's index plus one, or 0 */
	GHashTable *times;   /* from function index */
};

static void times_free(void *pointer)
{
	struct times *times = pointer;

	g_clear_pointer(&times->callers, g_hash_table_unref);
	g_free(times);
}

static GHashTable *times_table_new(void)
{
	return g_hash_table_new_full(nullptr, nullptr, nullptr, times_free);
}

static struct times *times_of(GHashTable *table, uint32_t function)
{
	struct times *times = g_hash_table_lookup(table, GUINT_TO_POINTER(function));

	if (!times) {
		times = g_new0(struct times, 1);
		g_hash_table_insert(table, GUINT_TO_POINTER(function), times);
	}
	return times;
}

static uint32_t function_of(struct call_graph *graph, uint32_t stack)
{
	uint32_t *known = &graph->functions[stack_frame_id(graph->stacks, stack)];

	if (!*known) {
		struct frame frame = *stack_frame(graph->stacks, stack);

		/* The key has no room for the kind. "~" is cProfile's file for what has none. */
		frame.kind = FRAME_NATIVE;
		frame.file = *frame.file ? frame.file : "~";
		*known = catalog_function(&graph->catalog, &frame) + 1;
	}
	return *known - 1;
}

static void charge(struct times *times, uint32_t leaf, bool own, uint64_t ns)
{
	times->own_ns += own ? ns : 0;
	times->cumulative_ns += times->counted_for == leaf ? 0 : ns;
	times->counted_for = leaf;
}

static void add_stack(struct call_graph *graph, uint32_t leaf, uint64_t ns)
{
	for (uint32_t stack = leaf, parent; stack != EMPTY_STACK; stack = parent) {
		struct times *times = times_of(graph->times, function_of(graph, stack));

		parent = stack_parent(graph->stacks, stack);
		charge(times, leaf, stack == leaf, ns);
		if (!times->callers)
			times->callers = times_table_new();
		if (parent != EMPTY_STACK)
			charge(times_of(times->callers, function_of(graph, parent)), leaf,
			       stack == leaf, ns);
	}
}

/* Left in, labels such as "[on-cpu]" would take the own time of every function. */
static uint32_t without_labels(const struct stack_table *stacks, uint32_t stack)
{
	while (stack_frame(stacks, stack)->kind == FRAME_LABEL &&
	       stack_parent(stacks, stack) != EMPTY_STACK)
		stack = stack_parent(stacks, stack);
	return stack;
}

static void add_rows(struct call_graph *graph, const GArray *rows)
{
	uint32_t count = stack_table_stack_count(graph->stacks);
	g_autofree uint64_t *stack_ns = g_new0(uint64_t, count);

	for (guint i = 0; i < rows->len; i++) {
		const struct profile_row *row = &g_array_index(rows, struct profile_row, i);

		stack_ns[without_labels(graph->stacks, row->stack)] += row->ns;
	}
	for (uint32_t stack = 0; stack < count; stack++)
		if (stack_ns[stack])
			add_stack(graph, stack, stack_ns[stack]);
	/* pstats refuses a file without functions. */
	if (!g_hash_table_size(graph->times)) {
		struct frame nothing = {.function = "[no time in this view]", .file = "~"};

		times_of(graph->times, catalog_function(&graph->catalog, &nothing))->callers =
			times_table_new();
	}
}

/* 'i' is an integer; after '(' and 'u' comes the size of a tuple or of a string. */
static void marshal_word(FILE *out, char type, uint32_t word)
{
	word = htole32(word);
	fputc(type, out);
	fwrite(&word, sizeof(word), 1, out);
}

static void marshal_string(FILE *out, const char *text)
{
	marshal_word(out, 'u', strlen(text));
	fputs(text, out);
}

static void marshal_seconds(FILE *out, uint64_t ns)
{
	union {
		double seconds;
		uint64_t bits;
	} value = {(double)ns / NS_PER_SECOND};

	value.bits = htole64(value.bits);
	fputc('g', out);
	fwrite(&value, sizeof(value), 1, out);
}

static void marshal_times(FILE *out, const struct catalog *catalog, GHashTable *table)
{
	GHashTableIter iterator;
	void *index, *entry;

	fputc('{', out);
	g_hash_table_iter_init(&iterator, table);
	while (g_hash_table_iter_next(&iterator, &index, &entry)) {
		const struct catalog_function *function =
			catalog->functions->pdata[GPOINTER_TO_UINT(index)];
		const struct times *times = entry;

		marshal_word(out, '(', 3);
		marshal_string(out, catalog->strings->pdata[function->file]);
		marshal_word(out, 'i', function->first_line);
		marshal_string(out, catalog->strings->pdata[function->name]);
		marshal_word(out, '(', times->callers ? 5 : 4);
		/* Calls are not counted; for zero, pstats leaves its per-call columns blank. */
		marshal_word(out, 'i', 0);
		marshal_word(out, 'i', 0);
		marshal_seconds(out, times->own_ns);
		marshal_seconds(out, times->cumulative_ns);
		if (times->callers)
			marshal_times(out, catalog, times->callers);
	}
	fputc('0', out);
}

int pstats_write(FILE *out, const struct results *results)
{
	const struct profile *profile = results->profile;
	g_autofree uint32_t *functions = g_new0(uint32_t, stack_table_frame_count(profile->stacks));
	g_autoptr(GHashTable) times = times_table_new();
	struct call_graph graph = {
		.stacks = profile->stacks, .functions = functions, .times = times};

	catalog_init(&graph.catalog);
	add_rows(&graph, profile->rows[results->view]);
	marshal_times(out, &graph.catalog, times);
	catalog_clear(&graph.catalog);
	return 0;
}
