#include "report/folded.h"

#include <inttypes.h>
#include <string.h>

#include "report/names.h"

struct line {
	GPtrArray *names; /* interned, outermost first */
	uint64_t ns;
};

struct folder {
	const struct profile *profile;
	GStringChunk *strings;
	const char **frame_names; /* by frame id */
};

/* Takes `name`. */
static char *intern(struct folder *folder, char *name)
{
	g_autoptr(GString) text = g_string_new(name);

	g_free(name);
	g_string_replace(text, ";", "\\x3b", 0);
	return g_string_chunk_insert_const(folder->strings, text->str);
}

static void add_frames(struct folder *folder, GPtrArray *names, uint32_t leaf)
{
	const struct stack_table *stacks = folder->profile->stacks;
	guint at = names->len;

	for (uint32_t stack = leaf; stack != EMPTY_STACK; stack = stack_parent(stacks, stack))
		at++;
	g_ptr_array_set_size(names, (gint)at);
	for (uint32_t stack = leaf; stack != EMPTY_STACK; stack = stack_parent(stacks, stack)) {
		const char **name = &folder->frame_names[stack_frame_id(stacks, stack)];

		if (!*name)
			*name = intern(folder, names_frame(stack_frame(stacks, stack)));
		names->pdata[--at] = (void *)*name;
	}
}

static struct line make_line(struct folder *folder, const struct profile_row *row)
{
	struct line line = {g_ptr_array_new(), row->ns};

	if (row->process && folder->profile->report->processes->len > 1)
		g_ptr_array_add(line.names, intern(folder, names_process(row->process)));
	if (row->thread)
		g_ptr_array_add(line.names, intern(folder, names_thread(row->thread)));
	add_frames(folder, line.names, row->stack);
	return line;
}

static int compare_lines(const void *left, const void *right)
{
	const GPtrArray *a = ((const struct line *)left)->names;
	const GPtrArray *b = ((const struct line *)right)->names;

	for (guint i = 0; i < a->len && i < b->len; i++)
		if (a->pdata[i] != b->pdata[i])
			return strcmp(a->pdata[i], b->pdata[i]);
	return (a->len > b->len) - (a->len < b->len);
}

/* flamegraph.pl would read a line that ends in two numbers as a differential profile. */
static bool ends_in_number(const GPtrArray *names)
{
	const char *space = strrchr(names->pdata[names->len - 1], ' ');

	return space && !space[1 + strspn(space + 1, "0123456789.")];
}

/* Rounding the running total keeps the sum of every subtree within a microsecond. */
static void write_lines(FILE *out, const struct line *lines, guint count)
{
	uint64_t total_ns = NS_PER_US / 2, written_us = 0;

	for (guint i = 0; i < count; i++) {
		total_ns += lines[i].ns;
		if (total_ns / NS_PER_US == written_us ||
		    (i + 1 < count && !compare_lines(&lines[i], &lines[i + 1])))
			continue;
		for (guint j = 0; j < lines[i].names->len; j++) {
			fputs(j ? ";" : "", out);
			fputs(lines[i].names->pdata[j], out);
		}
		fprintf(out, "%s %" PRIu64 "\n", ends_in_number(lines[i].names) ? "_" : "",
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
	struct folder folder = {profile, strings, frame_names};

	for (guint i = 0; i < rows->len; i++)
		lines[i] = make_line(&folder, &g_array_index(rows, struct profile_row, i));
	qsort(lines, rows->len, sizeof(*lines), compare_lines);
	write_lines(out, lines, rows->len);
	for (guint i = 0; i < rows->len; i++)
		g_ptr_array_unref(lines[i].names);
	return 0;
}
