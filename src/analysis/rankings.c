#include "analysis/rankings.h"

#include "base/compare.h"

#define SHOWN_TAGS (IN_GC | IN_BLOCKED_HOLD | IN_PREEMPTED_HOLD | IN_PAGE_FAULT)

static uint64_t sum_with(const GPtrArray *rows, uint32_t tag)
{
	uint64_t ns = 0;

	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];

		ns += (row->tags & tag) == tag ? row->ns : 0;
	}
	return ns;
}

static enum label root_label(const struct stack_table *stacks, uint32_t stack)
{
	while (stack != EMPTY_STACK && stack_parent(stacks, stack) != EMPTY_STACK)
		stack = stack_parent(stacks, stack);
	return stack == EMPTY_STACK ? LABEL_NO_FRAMES : stack_frame(stacks, stack)->label ?: LABEL_NO_FRAMES;
}

static void append(GArray *list, const struct diagnosis *diagnosis, struct spending spending)
{
	g_autoptr(GHashTable) processes = g_hash_table_new(nullptr, nullptr);
	const GPtrArray *rows = g_steal_pointer(&spending.rows);
	struct ranked entry = {.spending = spending};
	const struct profile_row *woken = nullptr;

	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];

		g_hash_table_add(processes, (void *)row->process);
		if (row->thread == spending.culprit.thread)
			entry.spending.process = row->process;
		if (row->peer_stack && (!woken || row->ns > woken->ns))
			woken = row;
		entry.steps += row->count;
	}
	entry.processes = g_hash_table_size(processes);
	for (uint32_t tag = 1; tag <= SHOWN_TAGS; tag <<= 1)
		if (tag & SHOWN_TAGS && sum_with(rows, tag) > spending.culprit.ns / 2)
			entry.tags |= tag;
	if (!spending.culprit.frame)
		entry.label = root_label(diagnosis->profile->stacks, spending.culprit.stack);
	if (woken && spending.role == WAIT_CONTENDED)
		entry.releaser = culprits_of_stack(diagnosis->origins, woken->peer_stack).frame;
	g_array_append_val(list, entry);
}

/* Rows with no frame differ by their label, such as "[GIL free]" and "[not sampled]". */
static void append_functions(GArray *list, const struct diagnosis *diagnosis, const GPtrArray *rows)
{
	const struct stack_table *stacks = diagnosis->profile->stacks;
	g_autoptr(GPtrArray) named = g_ptr_array_new();
	g_autoptr(GArray) groups = nullptr;
	GPtrArray *labelled[LABEL_COUNT] = {};

	for (unsigned i = 0; i < rows->len; i++) {
		struct profile_row *row = rows->pdata[i];
		GPtrArray **into =
			row->thread && culprits_of_stack(diagnosis->origins, row->stack).frame
				? &named
				: &labelled[root_label(stacks, row->stack)];

		*into = *into ?: g_ptr_array_new();
		g_ptr_array_add(*into, row);
	}
	groups = culprits_group(diagnosis->origins, named);
	for (unsigned i = 0; i < groups->len; i++) {
		const struct culprit_group *group = &g_array_index(groups, struct culprit_group, i);

		append(list, diagnosis,
		       (struct spending){.culprit = group->culprit, .rows = group->rows});
	}
	for (int label = 0; label < LABEL_COUNT; label++) {
		g_autoptr(GPtrArray) alike = labelled[label];
		const struct profile_row *first = alike ? alike->pdata[0] : nullptr;

		if (first)
			append(list, diagnosis,
			       (struct spending){
				       .process = first->process,
				       .culprit = {.stack = first->stack, .ns = sum_with(alike, 0)},
				       .rows = alike});
	}
}

static void append_waits(GArray *list, const struct diagnosis *diagnosis, const GPtrArray *rows)
{
	g_autoptr(GPtrArray) held_up = g_ptr_array_new();
	g_autoptr(GArray) spendings = nullptr;

	for (unsigned i = 0; i < rows->len; i++) {
		struct profile_row *row = rows->pdata[i];

		if (row->state == STATE_SLEEP && !waits_is_idle(diagnosis->waits, row))
			g_ptr_array_add(held_up, row);
	}
	spendings = spending_sum(diagnosis->origins, diagnosis->waits, held_up, true);
	for (unsigned i = 0; i < spendings->len; i++)
		append(list, diagnosis, *spending_at(spendings, i));
}

static GArray *rows_of_loops(const struct profile *profile)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct profile_row));

	for (unsigned i = 0; i < profile->loop_stalls->len; i++) {
		const struct loop_stall_row *stall =
			&g_array_index(profile->loop_stalls, struct loop_stall_row, i);
		struct profile_row row = {.process = stall->process,
					  .thread = stall->thread,
					  .stack = stall->stack,
					  .ns = stall->ns,
					  .count = stall->count};

		g_array_append_val(rows, row);
	}
	return rows;
}

/* Time that was not sampled names no code, so it comes last whatever its share. */
static int compare_costs(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return COMPARE(a->label == LABEL_NOT_SAMPLED, b->label == LABEL_NOT_SAMPLED)
		       ?: COMPARE(b->spending.culprit.ns, a->spending.culprit.ns);
}

GArray *rankings_new(const struct diagnosis *diagnosis, enum ranking ranking,
		     const struct process_report *only)
{
	static const enum view views[] = {[RANKING_WAITS] = VIEW_WALL,
					  [RANKING_HOT] = VIEW_CPU,
					  [RANKING_GIL] = VIEW_GIL_BLAME};
	g_autoptr(GArray) all = ranking == RANKING_LOOPS
					? rows_of_loops(diagnosis->profile)
					: g_array_ref(diagnosis->profile->rows[views[ranking]]);
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	GArray *list = g_array_new(FALSE, FALSE, sizeof(struct ranked));

	for (unsigned i = 0; i < all->len; i++) {
		struct profile_row *row = &g_array_index(all, struct profile_row, i);

		if (row->ns && (!only || row->process == only))
			g_ptr_array_add(rows, row);
	}
	(ranking == RANKING_WAITS ? append_waits : append_functions)(list, diagnosis, rows);
	g_array_sort(list, compare_costs);
	return list;
}
