#include "report/folded.h"

#include <inttypes.h>
#include <string.h>

#include "base/compare.h"
#include "report/names.h"

/* Its names are interned. It has no copy of its frames, which would take gigabytes in all. */
struct line {
	const char *process; /* nullptr if it is left out */
	const char *head;    /* the thread or, without one, the outermost frame */
	uint32_t stack;
	bool has_thread;
	uint64_t ns;
};

struct folder {
	const struct profile *profile;
	GStringChunk *strings;
	const char **frame_names; /* by frame id */
	uint32_t *depths;	  /* by stack */
};

/* Takes `name`. */
static char *intern(struct folder *folder, char *name)
{
	g_autoptr(GString) text = g_string_new(name);

	g_free(name);
	g_string_replace(text, ";", "\\x3b", 0);
	return g_string_chunk_insert_const(folder->strings, text->str);
}

static const char *innermost_name(struct folder *folder, uint32_t stack)
{
	const struct stack_table *stacks = folder->profile->stacks;
	const char **name = &folder->frame_names[stack_frame_id(stacks, stack)];

	if (!*name)
		*name = intern(folder, names_frame(stack_frame(stacks, stack)));
	return *name;
}

static uint32_t cut_to_depth(const struct folder *folder, uint32_t stack, uint32_t depth)
{
	while (folder->depths[stack] > depth)
		stack = stack_parent(folder->profile->stacks, stack);
	return stack;
}

static struct line make_line(struct folder *folder, const struct profile_row *row)
{
	struct line line = {.stack = row->stack, .has_thread = row->thread, .ns = row->ns};

	if (row->process && folder->profile->report->processes->len > 1)
		line.process = intern(folder, names_process(row->process));
	line.head = row->thread ? intern(folder, names_thread(row->thread))
				: innermost_name(folder, cut_to_depth(folder, row->stack, 1));
	return line;
}

/* By the outermost names that differ. Different frames can have the same name. */
static int compare_stacks(struct folder *folder, uint32_t left, uint32_t right)
{
	const struct stack_table *stacks = folder->profile->stacks;
	uint32_t a = cut_to_depth(folder, left, folder->depths[right]);
	uint32_t b = cut_to_depth(folder, right, folder->depths[left]);
	const char *a_name = nullptr, *b_name = nullptr;

	for (; a != b; a = stack_parent(stacks, a), b = stack_parent(stacks, b)) {
		const char *names[] = {innermost_name(folder, a), innermost_name(folder, b)};

		if (names[0] != names[1]) {
			a_name = names[0];
			b_name = names[1];
		}
	}
	return g_strcmp0(a_name, b_name) ?: COMPARE(folder->depths[left], folder->depths[right]);
}

static int compare_lines(const void *left, const void *right, void *folder)
{
	const struct line *a = left, *b = right;
	int order = g_strcmp0(a->process, b->process) ?: strcmp(a->head, b->head);

	if (order || a->has_thread != b->has_thread)
		return order ?: COMPARE(a->has_thread, b->has_thread);
	return compare_stacks(folder, a->stack, b->stack);
}

/* Fills `names`, innermost first. */
static void list_names(struct folder *folder, const struct line *line, GPtrArray *names)
{
	g_ptr_array_set_size(names, 0);
	for (uint32_t stack = line->stack; stack != EMPTY_STACK;
	     stack = stack_parent(folder->profile->stacks, stack))
		g_ptr_array_add(names, (void *)innermost_name(folder, stack));
	if (line->has_thread)
		g_ptr_array_add(names, (void *)line->head);
	if (line->process)
		g_ptr_array_add(names, (void *)line->process);
}

/* flamegraph.pl would read a line that ends in two numbers as a differential profile. */
static bool ends_in_number(const char *name)
{
	const char *space = strrchr(name, ' ');

	return space && !space[1 + strspn(space + 1, "0123456789.")];
}

/* Rounding the running total keeps the sum of every subtree within a microsecond. */
static void write_lines(FILE *out, struct folder *folder, const struct line *lines, guint count)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	uint64_t total_ns = NS_PER_US / 2, written_us = 0;

	for (guint i = 0; i < count; i++) {
		total_ns += lines[i].ns;
		if (total_ns / NS_PER_US == written_us ||
		    (i + 1 < count && !compare_lines(&lines[i], &lines[i + 1], folder)))
			continue;
		list_names(folder, &lines[i], names);
		for (guint j = names->len; j--;) {
			fputs(names->pdata[j], out);
			fputs(j ? ";" : "", out);
		}
		fprintf(out, "%s %" PRIu64 "\n", ends_in_number(names->pdata[0]) ? "_" : "",
			(uint64_t)(total_ns / NS_PER_US - written_us));
		written_us = total_ns / NS_PER_US;
	}
}

int folded_write(FILE *out, const struct results *results)
{
	const struct profile *profile = results->profile;
	const GArray *rows = profile->rows[results->view];
	g_autofree const char **frame_names =
		g_new0(const char *, stack_table_frame_count(profile->stacks));
	g_autoptr(GStringChunk) strings = g_string_chunk_new(1 << 16);
	g_autofree struct line *lines = g_new(struct line, rows->len + 1);
	uint32_t stack_count = stack_table_stack_count(profile->stacks);
	g_autofree uint32_t *depths = g_new0(uint32_t, stack_count);
	struct folder folder = {profile, strings, frame_names, depths};

	for (uint32_t stack = EMPTY_STACK + 1; stack < stack_count; stack++)
		depths[stack] = depths[stack_parent(profile->stacks, stack)] + 1;
	for (guint i = 0; i < rows->len; i++)
		lines[i] = make_line(&folder, &g_array_index(rows, struct profile_row, i));
	qsort_r(lines, rows->len, sizeof(*lines), compare_lines, &folder);
	write_lines(out, &folder, lines, rows->len);
	return 0;
}
