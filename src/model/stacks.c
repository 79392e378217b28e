#include "model/stacks.h"

#include <glib.h>
#include <string.h>

/* What each takes, with its share of a hash table that has just doubled. */
#define NODE_BYTES 44
#define FRAME_BYTES 100
#define STRING_BYTES 28

struct node {
	uint32_t parent;
	uint32_t frame_id;
};

struct stack_table {
	GStringChunk *strings;
	GHashTable *string_set;
	GPtrArray *frames;
	GHashTable *frame_ids;
	GArray *nodes;
	GHashTable *node_ids; /* keyed by the node itself, packed into the pointer */
	size_t bytes;
	size_t limit;
	uint64_t refusals;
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
	struct stack_table *table = g_new0(struct stack_table, 1);

	table->limit = SIZE_MAX;
	table->string_set = g_hash_table_new(g_str_hash, g_str_equal);
	table->strings = g_string_chunk_new(1 << 16);
	table->frames = g_ptr_array_new_with_free_func(g_free);
	table->frame_ids = g_hash_table_new(frame_hash, frame_equal);
	table->nodes = g_array_new(FALSE, TRUE, sizeof(struct node));
	table->node_ids = g_hash_table_new(node_hash, nullptr);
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
	g_hash_table_unref(table->string_set);
	g_string_chunk_free(table->strings);
	g_free(table);
}

void stack_table_set_limit(struct stack_table *table, size_t bytes)
{
	table->limit = bytes;
}

size_t stack_table_bytes(const struct stack_table *table)
{
	return table->bytes;
}

uint64_t stack_table_refusals(const struct stack_table *table)
{
	return table->refusals;
}

/* The last quarter is kept for labels. */
static bool has_room(const struct stack_table *table, bool for_label)
{
	return table->bytes < (for_label ? table->limit : table->limit / 4 * 3);
}

/* These three return nullptr, false or EMPTY_STACK for what is new, unless `may_add`. */
static const char *find_string(struct stack_table *table, const char *text, bool may_add)
{
	char *stored = g_hash_table_lookup(table->string_set, text);

	if (stored || !may_add)
		return stored;
	stored = g_string_chunk_insert(table->strings, text);
	g_hash_table_add(table->string_set, stored);
	table->bytes += 2 * strlen(text) + STRING_BYTES; /* a writer makes a printable copy */
	return stored;
}

static bool find_frame(struct stack_table *table, struct frame frame, bool may_add, uint32_t *id)
{
	struct frame *stored;
	void *value;

	frame.function = find_string(table, frame.function, may_add);
	frame.file = find_string(table, frame.file ? frame.file : "", may_add);
	if (g_hash_table_lookup_extended(table->frame_ids, &frame, nullptr, &value)) {
		*id = GPOINTER_TO_UINT(value);
		return true;
	}
	if (!may_add)
		return false;
	stored = g_memdup2(&frame, sizeof(frame));
	stored->label = frame.kind == FRAME_LABEL ? label_named(frame.function) : LABEL_NONE;
	*id = table->frames->len;
	g_ptr_array_add(table->frames, stored);
	g_hash_table_insert(table->frame_ids, stored, GUINT_TO_POINTER(*id));
	table->bytes += FRAME_BYTES;
	return true;
}

static uint32_t find_stack(struct stack_table *table, uint32_t parent, const struct frame *frame,
			   bool may_add)
{
	struct node node = {.parent = parent};

	if (!find_frame(table, *frame, may_add, &node.frame_id))
		return EMPTY_STACK;

	void *key = GSIZE_TO_POINTER((uint64_t)node.parent << 32 | node.frame_id);
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(table->node_ids, key));

	if (id == EMPTY_STACK && may_add) {
		id = table->nodes->len;
		g_array_append_val(table->nodes, node);
		g_hash_table_insert(table->node_ids, key, GUINT_TO_POINTER(id));
		table->bytes += NODE_BYTES;
	}
	return id;
}

const char *stack_table_intern(struct stack_table *table, const char *text)
{
	const char *stored = find_string(table, text, has_room(table, false));

	return stored ? stored : find_string(table, label_text(LABEL_PAST_LIMIT), true);
}

uint32_t stack_push(struct stack_table *table, uint32_t parent, const struct frame *frame)
{
	struct frame past_limit = {.kind = FRAME_LABEL, .function = label_text(LABEL_PAST_LIMIT)};
	bool is_label = frame->kind == FRAME_LABEL;
	bool was_refused = stack_ends_in(table, parent, LABEL_PAST_LIMIT);
	uint32_t stack;

	if (was_refused && !is_label)
		return parent;
	stack = find_stack(table, parent, frame, has_room(table, is_label));
	if (stack != EMPTY_STACK)
		return stack;
	stack = find_stack(table, EMPTY_STACK, &past_limit, true);
	if (is_label && label_named(frame->function) == LABEL_PAST_LIMIT)
		return stack;
	table->refusals += !was_refused;
	/* There are only LABEL_COUNT such stacks. */
	if (is_label && label_named(frame->function) != LABEL_NONE)
		return find_stack(table, stack, frame, true);
	return stack;
}

void stack_table_retain(struct stack_table *table, uint32_t *ids)
{
	struct stack_table *kept = stack_table_new(), old = *table;

	for (uint32_t stack = table->nodes->len - 1; stack != EMPTY_STACK; stack--)
		if (ids[stack])
			ids[stack_parent(table, stack)] = true;
	ids[EMPTY_STACK] = EMPTY_STACK;
	for (uint32_t stack = EMPTY_STACK + 1; stack < table->nodes->len; stack++)
		if (ids[stack])
			ids[stack] = find_stack(kept, ids[stack_parent(table, stack)],
						stack_frame(table, stack), true);
	kept->limit = old.limit;
	kept->refusals = old.refusals;
	*table = *kept;
	*kept = old;
	stack_table_free(kept);
}

uint32_t stack_push_label(struct stack_table *table, uint32_t parent, enum label label)
{
	return stack_push(table, parent,
			  &(struct frame){.kind = FRAME_LABEL, .function = label_text(label)});
}

uint32_t stack_copy(struct stack_table *table, const struct stack_table *from, uint32_t stack)
{
	g_autoptr(GPtrArray) frames = g_ptr_array_new();

	for (; stack != EMPTY_STACK; stack = stack_parent(from, stack))
		g_ptr_array_add(frames, (void *)stack_frame(from, stack));
	for (unsigned i = frames->len; i--;)
		stack = stack_push(table, stack, frames->pdata[i]);
	return stack;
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
	const struct frame *innermost = nullptr;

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
