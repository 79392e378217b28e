/*
 * Builds the trees that flame graphs draw. A tree keeps its widest frames, as many as fit a budget
 * of bytes. The rest are merged into one FLAME_THIN node under each parent, which keeps their time.
 */
#pragma once

#include <glib.h>

#include "model/stacks.h"

/* Time in one stack. A viewer can filter and colour by group, whose meaning is the caller's. */
struct flame_sample {
	uint32_t stack;
	uint32_t group;
	uint64_t ns;
};

/* In place of a frame id. */
#define FLAME_ROOT UINT32_MAX
#define FLAME_THIN (UINT32_MAX - 1)

struct flame_node {
	uint32_t parent;
	uint32_t frame;
	uint32_t first_cell; /* its own time, without that of its children */
	uint32_t cell_count;
	uint64_t ns; /* with that of its children */
};

struct flame_cell {
	uint32_t group;
	uint64_t ns;
};

struct flame {
	GArray *nodes; /* the root, the frames from the widest down, then the FLAME_THIN nodes */
	GArray *cells; /* in the order of their nodes */
	uint64_t widest_merged_ns; /* 0 if every frame was kept */
	size_t bytes;		   /* what it took of its budget */
};

/* For the trees of one file, in which each frame's name is written, and so paid for, once. */
struct flame_builder;

struct flame_builder *flame_builder_new(const struct stack_table *stacks);
void flame_builder_free(struct flame_builder *builder);

/* An inverted tree starts at the innermost frames. The budget is for the tree written as JSON. */
struct flame flame_build(struct flame_builder *builder, const GArray *samples, bool inverted,
			 size_t budget_bytes);
void flame_clear(struct flame *flame);

static inline const struct flame_node *flame_node(const struct flame *flame, unsigned index)
{
	return &g_array_index(flame->nodes, struct flame_node, index);
}

static inline const struct flame_cell *flame_cell(const struct flame *flame,
						  const struct flame_node *node, unsigned index)
{
	return &g_array_index(flame->cells, struct flame_cell, node->first_cell + index);
}
