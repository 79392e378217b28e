#include "analysis/blockers.h"

#include "base/compare.h"

struct named_row {
	const struct frame *name;
	const struct profile_row *row;
};

static const struct frame *name_of(const struct origins *origins, const struct profile_row *row)
{
	const struct stack_table *stacks = origins_stacks(origins);
	const struct frame *frame = culprits_of_stack(origins, row->stack).frame;
	uint32_t root = row->stack;

	while (!frame && stack_parent(stacks, root) != EMPTY_STACK)
		root = stack_parent(stacks, root);
	return frame ?: stack_frame(stacks, root);
}

static int compare_functions(const void *left, const void *right)
{
	const struct named_row *a = left, *b = right;
	int order = COMPARE(a->row->process->key, b->row->process->key);

	order = order ?: COMPARE(!a->row->thread, !b->row->thread);
	order = order ?: g_strcmp0(a->name->function, b->name->function);
	return order ?: g_strcmp0(a->name->file, b->name->file);
}

static bool is_unsampled(const struct blocker *blocker)
{
	return blocker->name->label == LABEL_NOT_SAMPLED;
}

static int compare_costs(const void *left, const void *right)
{
	const struct blocker *a = left, *b = right;

	return COMPARE(is_unsampled(a), is_unsampled(b)) ?: COMPARE(b->culprit.ns, a->culprit.ns);
}

static uint64_t sum_with(const GPtrArray *rows, uint32_t tags)
{
	uint64_t ns = 0;

	for (guint i = 0; i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];

		ns += (row->tags & tags) == tags ? row->ns : 0;
	}
	return ns;
}

static struct blocker merge(const struct origins *origins, const struct named_row *first,
			    const GPtrArray *rows)
{
	struct blocker blocker = {first->row->process, first->name, {.ns = sum_with(rows, 0)}, 0};

	if (first->row->thread) {
		struct culprits culprits = culprits_rank(origins, rows);

		blocker.culprit = culprits.top[0].ns ? culprits.top[0] : culprits.unsampled;
	}
	blocker.name = blocker.culprit.frame ?: blocker.name;
	for (uint32_t bit = 1; bit <= IN_HOLD; bit <<= 1)
		if (sum_with(rows, bit) > blocker.culprit.ns / 2)
			blocker.tags |= bit;
	return blocker;
}

GArray *blockers_rank(const struct profile *profile)
{
	const GArray *rows = profile->rows[VIEW_GIL_BLAME];
	g_autofree struct named_row *named = g_new(struct named_row, rows->len + 1);
	GArray *blockers = g_array_new(FALSE, FALSE, sizeof(struct blocker));
	struct origins *origins = origins_new(profile->stacks, NULL);
	guint count = 0;

	for (guint i = 0; i < rows->len; i++) {
		const struct profile_row *row = &g_array_index(rows, struct profile_row, i);

		if (row->ns)
			named[count++] = (struct named_row){name_of(origins, row), row};
	}
	qsort(named, count, sizeof(*named), compare_functions);
	for (guint first = 0, end = 0; first < count; first = end) {
		g_autoptr(GPtrArray) group = g_ptr_array_new();
		struct blocker blocker;

		while (end < count && !compare_functions(&named[first], &named[end]))
			g_ptr_array_add(group, (void *)named[end++].row);
		blocker = merge(origins, &named[first], group);
		g_array_append_val(blockers, blocker);
	}
	origins_free(origins);
	g_array_sort(blockers, compare_costs);
	return blockers;
}
