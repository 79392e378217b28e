/*
 * The tree grows widest frame first and stops at the budget, so the frames that are merged are
 * never built. Each node owns a range of `paths`, which is sorted by next frame to find its
 * children.
 */
#include "analysis/flame.h"

#include <string.h>

#include "base/compare.h"

/* Generous sizes in JSON. A frame also pays for its strings. */
enum {
	NODE_BYTES = 14,
	CELL_BYTES = 12,
	FRAME_BYTES = 24,
};

#define NO_FRAME FLAME_ROOT

struct flame_builder {
	const struct stack_table *stacks;
	/* By stack. Myers's skew-binary jump pointers reach any ancestor in O(log depth) steps. */
	uint32_t *depth;
	uint32_t *jump;
	bool *paid; /* by frame */
};

struct path {
	uint32_t stack; /* in an inverted tree, the part that is not yet in the tree */
	uint32_t group;
	uint32_t next_frame;
	uint64_t ns;
};

/* A frame whose parent is in the tree. */
struct candidate {
	uint32_t parent;
	uint32_t frame;
	uint32_t depth;
	uint32_t begin; /* in `paths` */
	uint32_t end;
	size_t bytes; /* without the frame's name */
	uint64_t ns;
};

struct growth {
	struct flame_builder *builder;
	bool inverted;
	struct path *paths;
	GSequence *candidates; /* widest first */
	struct flame flame;
};

struct flame_builder *flame_builder_new(const struct stack_table *stacks)
{
	struct flame_builder *builder = g_new(struct flame_builder, 1);
	uint32_t count = stack_table_stack_count(stacks);
	uint32_t *depth = g_new0(uint32_t, count), *jump = g_new0(uint32_t, count);

	for (uint32_t stack = EMPTY_STACK + 1; stack < count; stack++) {
		uint32_t parent = stack_parent(stacks, stack), far = jump[parent];

		depth[stack] = depth[parent] + 1;
		jump[stack] = depth[parent] - depth[far] == depth[far] - depth[jump[far]]
				      ? jump[far]
				      : parent;
	}
	*builder = (struct flame_builder){stacks, depth, jump,
					  g_new0(bool, stack_table_frame_count(stacks))};
	return builder;
}

void flame_builder_free(struct flame_builder *builder)
{
	g_free(builder->depth);
	g_free(builder->jump);
	g_free(builder->paid);
	g_free(builder);
}

/* The frame that follows the first `depth` of a path, or NO_FRAME. Call it once for each depth. */
static uint32_t take_frame(const struct growth *growth, struct path *path, uint32_t depth)
{
	const struct flame_builder *builder = growth->builder;
	uint32_t stack = path->stack;

	if (growth->inverted) {
		if (stack == EMPTY_STACK)
			return NO_FRAME;
		path->stack = stack_parent(builder->stacks, stack);
		return stack_frame_id(builder->stacks, stack);
	}
	if (builder->depth[stack] <= depth)
		return NO_FRAME;
	while (builder->depth[stack] > depth + 1)
		stack = builder->depth[builder->jump[stack]] > depth
				? builder->jump[stack]
				: stack_parent(builder->stacks, stack);
	return stack_frame_id(builder->stacks, stack);
}

static int by_frame_and_group(const void *left, const void *right)
{
	const struct path *a = left, *b = right;

	return COMPARE(a->next_frame, b->next_frame) ?: COMPARE(a->group, b->group);
}

/* Of equally wide frames the deepest is first, so that stacks are finished before others begin. */
static int by_width(const void *left, const void *right, void *unused)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(b->depth, a->depth) ?: COMPARE(a->begin, b->begin);
}

static int by_parent(const void *left, const void *right, void *unused)
{
	return COMPARE(((const struct candidate *)left)->parent,
		       ((const struct candidate *)right)->parent);
}

static uint32_t add_node(struct flame *flame, uint32_t parent, uint32_t frame, uint64_t ns)
{
	struct flame_node node = {parent, frame, flame->cells->len, 0, ns};

	g_array_append_val(flame->nodes, node);
	return flame->nodes->len - 1;
}

/* Adds paths that are sorted by group to the own time of the newest node. */
static void add_cells(struct flame *flame, const struct path *paths, uint32_t count)
{
	struct flame_node *node =
		&g_array_index(flame->nodes, struct flame_node, flame->nodes->len - 1);

	for (uint32_t i = 0; i < count;) {
		struct flame_cell cell = {paths[i].group, 0};

		for (; i < count && paths[i].group == cell.group; i++)
			cell.ns += paths[i].ns;
		g_array_append_val(flame->cells, cell);
		node->cell_count++;
	}
}

/* The paths from `begin` on that share their next frame. */
static struct candidate next_child(const struct path *paths, uint32_t begin, uint32_t end)
{
	struct candidate child = {.frame = paths[begin].next_frame, .begin = begin, .end = begin};

	for (; child.end < end && paths[child.end].next_frame == child.frame; child.end++) {
		child.ns += paths[child.end].ns;
		if (child.end == begin || paths[child.end].group != paths[child.end - 1].group)
			child.bytes += CELL_BYTES;
	}
	return child;
}

static void keep(struct growth *growth, const struct candidate *kept)
{
	uint32_t node = add_node(&growth->flame, kept->parent, kept->frame, kept->ns);
	struct path *paths = growth->paths;
	bool forks = !node;

	for (uint32_t i = kept->begin; i < kept->end; i++) {
		paths[i].next_frame = take_frame(growth, &paths[i], kept->depth);
		forks |= paths[i].next_frame != paths[kept->begin].next_frame;
	}
	if (forks)
		qsort(&paths[kept->begin], kept->end - kept->begin, sizeof(*paths),
		      by_frame_and_group);
	for (uint32_t begin = kept->begin; begin < kept->end;) {
		struct candidate child = next_child(paths, begin, kept->end);

		begin = child.end;
		/* An only child takes over the cells and the FLAME_THIN node of its parent. */
		child.bytes = forks ? child.bytes + NODE_BYTES : 0;
		if (child.frame == NO_FRAME) {
			add_cells(&growth->flame, &paths[child.begin], child.end - child.begin);
			growth->flame.bytes += child.bytes;
			continue;
		}
		child.parent = node;
		child.depth = kept->depth + 1;
		child.bytes += NODE_BYTES;
		g_sequence_insert_sorted(growth->candidates, g_memdup2(&child, sizeof(child)),
					 by_width, nullptr);
	}
}

static size_t name_bytes(const struct flame_builder *builder, uint32_t frame_id)
{
	const struct frame *frame = stack_table_frame(builder->stacks, frame_id);

	return builder->paid[frame_id]
		       ? 0
		       : FRAME_BYTES + strlen(frame->function) + strlen(frame->file);
}

static void grow(struct growth *growth, size_t budget_bytes)
{
	while (!g_sequence_is_empty(growth->candidates)) {
		GSequenceIter *first = g_sequence_get_begin_iter(growth->candidates);
		struct candidate widest = *(struct candidate *)g_sequence_get(first);
		size_t bytes = widest.bytes + name_bytes(growth->builder, widest.frame);

		if (growth->flame.bytes + bytes > budget_bytes) {
			growth->flame.widest_merged_ns = widest.ns;
			return;
		}
		growth->flame.bytes += bytes;
		growth->builder->paid[widest.frame] = true;
		g_sequence_remove(first);
		keep(growth, &widest);
	}
}

static void merge_the_rest(struct growth *growth)
{
	g_autoptr(GArray) merged = g_array_new(FALSE, FALSE, sizeof(struct path));
	GSequenceIter *at;
	uint64_t ns = 0;

	g_sequence_sort(growth->candidates, by_parent, nullptr);
	for (at = g_sequence_get_begin_iter(growth->candidates); !g_sequence_iter_is_end(at);) {
		const struct candidate *thin = g_sequence_get(at);

		for (uint32_t i = thin->begin; i < thin->end; i++)
			growth->paths[i].next_frame = FLAME_THIN;
		g_array_append_vals(merged, &growth->paths[thin->begin], thin->end - thin->begin);
		ns += thin->ns;
		at = g_sequence_iter_next(at);
		if (!g_sequence_iter_is_end(at) && !by_parent(thin, g_sequence_get(at), nullptr))
			continue;
		g_array_sort(merged, by_frame_and_group);
		add_node(&growth->flame, thin->parent, FLAME_THIN, ns);
		add_cells(&growth->flame, (struct path *)merged->data, merged->len);
		g_array_set_size(merged, 0);
		ns = 0;
	}
}

struct flame flame_build(struct flame_builder *builder, const GArray *samples, bool inverted,
			 size_t budget_bytes)
{
	g_autofree struct path *paths = g_new(struct path, samples->len + 1);
	g_autoptr(GSequence) candidates = g_sequence_new(g_free);
	struct growth growth = {builder, inverted, paths, candidates, {0}};
	struct candidate root = {.frame = FLAME_ROOT};

	growth.flame.nodes = g_array_new(FALSE, FALSE, sizeof(struct flame_node));
	growth.flame.cells = g_array_new(FALSE, FALSE, sizeof(struct flame_cell));
	for (unsigned i = 0; i < samples->len; i++) {
		const struct flame_sample *sample = &g_array_index(samples, struct flame_sample, i);

		if (sample->ns)
			paths[root.end++] =
				(struct path){sample->stack, sample->group, 0, sample->ns};
		root.ns += sample->ns;
	}
	keep(&growth, &root);
	grow(&growth, budget_bytes);
	merge_the_rest(&growth);
	return growth.flame;
}

void flame_clear(struct flame *flame)
{
	g_clear_pointer(&flame->nodes, g_array_unref);
	g_clear_pointer(&flame->cells, g_array_unref);
}
