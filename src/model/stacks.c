#include "model/stacks.h"

#include <glib.h>

struct node {
	uint32_t parent;
	uint32_t frame_id;
};

struct stack_table {
	GStringChunk *strings;
	GPtrArray *frames;
	GHashTable *frame_ids;
	GArray *nodes;
	GHashTable *node_ids; /* keyed by the node itself, packed into the pointer */
};

/* A stored frame's strings are interned, so their addresses stand for their text. */
static guint frame_hash(const void *key)
{
	const struct frame *frame = key;

	return (g_direct_hash(frame->function) * 31 + g_direct_hash(frame->file)) * 31 +
	       (guint)frame->line;
}

static gboolean frame_equal(const void *left, const void *right)
{
	const struct frame *a = left, *b = right;

	return a->kind == b->kind && a->function == b->function && a->file == b->file &&
	       a->line == b->line && a->first_line == b->first_line && a->coroutine == b->coroutine;
}

static guint node_hash(const void *key)
{
	return (guint)((GPOINTER_TO_SIZE(key) * 0x9e3779b97f4a7c15) >> 32);
}

struct stack_table *stack_table_new(void)
{
	struct stack_table *table = g_new(struct stack_table, 1);

	table->strings = g_string_chunk_new(1 << 16);
	table->frames = g_ptr_array_new_with_free_func(g_free);
	table->frame_ids = g_hash_table_new(frame_hash, frame_equal);
	table->nodes = g_array_new(FALSE, TRUE, sizeof(struct node));
	table->node_ids = g_hash_table_new(node_hash, NULL);
	g_array_set_size(table->nodes, EMPTY_STACK + 1);
	return table;
}

void stack_table_free(struct stack_table *table)
{
	if (!table)
		return;
	g_hash_table_unref(table->node_ids);
	g_array_unref(table->nodes);
	g_hash_table_unref(table->frame_ids);
	g_ptr_array_unref(table->frames);
	g_string_chunk_free(table->strings);
	g_free(table);
}

const char *stack_table_intern(struct stack_table *table, const char *text)
{
	return g_string_chunk_insert_const(table->strings, text);
}

static uint32_t intern_frame(struct stack_table *table, struct frame frame)
{
	void *id;

	frame.function = stack_table_intern(table, frame.function);
	frame.file = stack_table_intern(table, frame.file ? frame.file : "");
	if (!g_hash_table_lookup_extended(table->frame_ids, &frame, NULL, &id)) {
		struct frame *stored = g_memdup2(&frame, sizeof(frame));

		stored->label =
			frame.kind == FRAME_LABEL ? label_named(frame.function) : LABEL_NONE;
		id = GUINT_TO_POINTER(table->frames->len);
		g_ptr_array_add(table->frames, stored);
		g_hash_table_insert(table->frame_ids, stored, id);
	}
	return GPOINTER_TO_UINT(id);
}

uint32_t stack_push(struct stack_table *table, uint32_t parent, const struct frame *frame)
{
	struct node node = {parent, intern_frame(table, *frame)};
	void *key = GSIZE_TO_POINTER((uint64_t)node.parent << 32 | node.frame_id);
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(table->node_ids, key));

	if (id == EMPTY_STACK) {
		id = table->nodes->len;
		g_array_append_val(table->nodes, node);
		g_hash_table_insert(table->node_ids, key, GUINT_TO_POINTER(id));
	}
	return id;
}

uint32_t stack_push_label(struct stack_table *table, uint32_t parent, enum label label)
{
	return stack_push(table, parent,
			  &(struct frame){.kind = FRAME_LABEL, .function = label_text(label)});
}

bool stack_ends_in(const struct stack_table *table, uint32_t stack, enum label label)
{
	return stack != EMPTY_STACK && stack_frame(table, stack)->label == label;
}

uint32_t stack_parent(const struct stack_table *table, uint32_t stack)
{
	return g_array_index(table->nodes, struct node, stack).parent;
}

uint32_t stack_frame_id(const struct stack_table *table, uint32_t stack)
{
	return g_array_index(table->nodes, struct node, stack).frame_id;
}

const struct frame *stack_frame(const struct stack_table *table, uint32_t stack)
{
	return stack_table_frame(table, stack_frame_id(table, stack));
}

const struct frame *stack_culprit(const struct stack_table *table, uint32_t stack)
{
	const struct frame *innermost = NULL;

	for (; stack != EMPTY_STACK; stack = stack_parent(table, stack)) {
		const struct frame *frame = stack_frame(table, stack);

		if (frame->kind == FRAME_PYTHON)
			return frame;
		if (!innermost && frame->kind != FRAME_LABEL)
			innermost = frame;
	}
	return innermost;
}

uint32_t stack_table_stack_count(const struct stack_table *table)
{
	return table->nodes->len;
}

uint32_t stack_table_frame_count(const struct stack_table *table)
{
	return table->frames->len;
}

const struct frame *stack_table_frame(const struct stack_table *table, uint32_t frame_id)
{
	return table->frames->pdata[frame_id];
}
