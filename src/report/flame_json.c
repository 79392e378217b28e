#include "report/flame_json.h"

#include "analysis/modules.h"
#include "base/text.h"
#include "report/flame_words.h"
#include "report/json.h"

enum {
	ROOT_NUMBER = -1,
	THIN_NUMBER = -2,
};

/* Numbers frames or files in the order of their first use, so that no other is written. */
struct numbering {
	GHashTable *numbers;
	GPtrArray *items;
};

static unsigned number_of(struct numbering *numbering, const void *item)
{
	void *number;

	if (g_hash_table_lookup_extended(numbering->numbers, item, nullptr, &number))
		return GPOINTER_TO_UINT(number);
	g_hash_table_insert(numbering->numbers, (void *)item,
			    GUINT_TO_POINTER(numbering->items->len));
	g_ptr_array_add(numbering->items, (void *)item);
	return numbering->items->len - 1;
}

static void put_printable(struct json *json, const char *text)
{
	g_autofree char *printable = text_printable(text);

	json_put_text(json, nullptr, printable);
}

static void put_tree(struct json *json, const struct flame *tree, const struct stack_table *stacks,
		     struct numbering *frames)
{
	uint64_t total_ns = NS_PER_US / 2;

	json_begin_object(json, nullptr);
	json_begin_array(json, "nodes");
	for (unsigned i = 0; i < tree->nodes->len; i++) {
		const struct flame_node *node = flame_node(tree, i);

		json_put_uint(json, nullptr, node->parent);
		if (node->frame == FLAME_ROOT || node->frame == FLAME_THIN)
			json_put_int(json, nullptr, i ? THIN_NUMBER : ROOT_NUMBER);
		else
			json_put_uint(json, nullptr,
				      number_of(frames, stack_table_frame(stacks, node->frame)));
		json_put_uint(json, nullptr, node->cell_count);
	}
	json_end_array(json);
	json_begin_array(json, "cells");
	for (unsigned i = 0; i < tree->cells->len; i++) {
		const struct flame_cell *cell = &g_array_index(tree->cells, struct flame_cell, i);
		uint64_t written_us = total_ns / NS_PER_US;

		/* Rounding the running total keeps the time of cells under a microsecond. */
		total_ns += cell->ns;
		json_put_uint(json, nullptr, cell->group);
		json_put_uint(json, nullptr, total_ns / NS_PER_US - written_us);
	}
	json_end_array(json);
	json_put_fixed(json, "merged", tree->widest_merged_ns, 3);
	json_end_object(json);
}

const char *flame_json_style(const struct origins *origins, const struct frame *frame)
{
	static const char *const styles[] = {
		[FRAME_PYTHON] = "library",
		[FRAME_NATIVE] = "native",
		[FRAME_KERNEL] = "kernel",
		[FRAME_LABEL] = "label",
	};

	return origins_of(origins, frame) == ORIGIN_USER ? "own" : styles[frame->kind];
}

static void put_frames(struct json *json, const GPtrArray *frames, const struct origins *origins)
{
	g_autoptr(GHashTable) numbers = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GPtrArray) paths = g_ptr_array_new();
	struct numbering files = {numbers, paths};

	json_begin_array(json, "frames");
	for (unsigned i = 0; i < frames->len; i++) {
		const struct frame *frame = frames->pdata[i];

		json_begin_array(json, nullptr);
		put_printable(json, frame->function);
		json_put_uint(json, nullptr, number_of(&files, frame->file));
		json_put_int(json, nullptr, frame->line);
		json_put_text(json, nullptr, flame_json_style(origins, frame));
		json_end_array(json);
	}
	json_end_array(json);
	json_begin_array(json, "files");
	for (unsigned i = 0; i < paths->len; i++) {
		g_autofree char *brief = modules_short_path(paths->pdata[i]);

		json_begin_array(json, nullptr);
		put_printable(json, brief);
		put_printable(json, paths->pdata[i]);
		json_end_array(json);
	}
	json_end_array(json);
}

static void put_owners(struct json *json, const struct flame_owners *owners)
{
	json_begin_array(json, "owners");
	for (unsigned i = 0; owners && i < owners->list->len; i++) {
		g_autofree char *name = flame_words_owner(flame_owner(owners, i));

		json_begin_object(json, nullptr);
		json_put_text(json, "name", name);
		json_put_uint(json, "process", flame_owner(owners, i)->process_owner);
		json_end_object(json);
	}
	json_end_array(json);
}

void flame_json_write(FILE *out, const GPtrArray *set, const struct origins *origins,
		      const struct flame_owners *owners)
{
	g_autoptr(GHashTable) numbers = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GPtrArray) used = g_ptr_array_new();
	struct numbering frames = {numbers, used};
	struct json json = {.out = out};

	json_begin_object(&json, nullptr);
	json_begin_array(&json, "graphs");
	for (unsigned i = 0; i < set->len; i++) {
		const struct flame_graph *graph = set->pdata[i];

		json_begin_object(&json, nullptr);
		json_put_text(&json, "id", graph->id);
		json_put_text(&json, "title", graph->title);
		json_put_text(&json, "about", graph->about);
		json_begin_array(&json, "trees");
		put_tree(&json, &graph->trees[0], origins_stacks(origins), &frames);
		put_tree(&json, &graph->trees[1], origins_stacks(origins), &frames);
		json_end_array(&json);
		json_end_object(&json);
	}
	json_end_array(&json);
	put_frames(&json, used, origins);
	put_owners(&json, owners);
	json_end_object(&json);
}
