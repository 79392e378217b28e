#include "resolve/kernel_symbols.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compare.h"

#define KERNEL_FILE "[kernel]"
#define UNNAMED "[kernel function]"

struct symbol {
	uint64_t address;
	const char *name;
};

struct kernel_symbols {
	GStringChunk *names;
	GArray *sorted;
};

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

/* A line reads "ffffffff81000000 T name", perhaps with a tab and a module after it. */
static void add_symbol(struct kernel_symbols *symbols, char *line)
{
	char *rest;
	struct symbol symbol = {.address = strtoull(line, &rest, 16)};

	if (!symbol.address || strlen(rest) < 4 || !strchr("tTwW", rest[1]))
		return;
	rest += 3;
	/* The padding before each function doubles the table, and never runs. */
	if (g_str_has_prefix(rest, "__pfx_"))
		return;
	symbol.name =
		g_string_chunk_insert_len(symbols->names, rest, (gssize)strcspn(rest, "\t\n"));
	g_array_append_val(symbols->sorted, symbol);
}

struct kernel_symbols *kernel_symbols_load(const char *path)
{
	struct kernel_symbols *symbols = g_new(struct kernel_symbols, 1);
	FILE *file = fopen(path, "re");
	char line[1024];

	symbols->names = g_string_chunk_new(1 << 16);
	symbols->sorted = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	if (!file)
		return symbols;
	while (fgets(line, sizeof(line), file))
		add_symbol(symbols, line);
	fclose(file);
	g_array_sort(symbols->sorted, compare_symbols);
	return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	g_array_unref(symbols->sorted);
	g_string_chunk_free(symbols->names);
	g_free(symbols);
}

/* All but the innermost address are return addresses, which may lie just past their function. */
static const char *name_frame(const struct kernel_symbols *symbols, const __u64 *addresses,
			      size_t index)
{
	uint64_t address = addresses[index] - (index > 0);
	size_t low = 0, high = symbols->sorted->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (g_array_index(symbols->sorted, struct symbol, middle).address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? g_array_index(symbols->sorted, struct symbol, low - 1).name : UNNAMED;
}

static bool is_tracer_frame(const char *name)
{
	static const char *const prefixes[] = {"bpf_prog_",    "bpf_trace_run", "__bpf_trace_",
					       "__traceiter_", "__probestub_",	"bpf_trampoline_"};

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(name, prefixes[i]))
			return true;
	return false;
}

static uint32_t push_kernel_frame(struct stack_table *stacks, uint32_t parent, const char *name)
{
	struct frame frame = {.kind = FRAME_KERNEL, .function = name, .file = KERNEL_FILE};

	return stack_push(stacks, parent, &frame);
}

uint32_t kernel_push_addresses(const struct kernel_symbols *symbols, struct stack_table *stacks,
			       uint32_t parent, const __u64 *addresses, size_t count)
{
	while (count--) {
		const char *name = name_frame(symbols, addresses, count);

		if (is_tracer_frame(name))
			break;
		parent = push_kernel_frame(stacks, parent, name);
	}
	return parent;
}

uint32_t kernel_push_blocked(struct stack_table *stacks, uint32_t parent, int tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/stack", tid);
	g_autofree char *text = nullptr;

	if (!g_file_get_contents(path, &text, nullptr, nullptr))
		return parent;

	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	char name[256];

	for (guint i = g_strv_length(lines); i--;)
		if (sscanf(lines[i], "%*s %255[^+]", name) == 1)
			parent = push_kernel_frame(stacks, parent, name);
	return parent;
}
