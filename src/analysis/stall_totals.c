#include "analysis/stall_totals.h"

#include "base/compare.h"

#define REPEAT_NS (60 * NS_PER_SECOND)

struct stall_totals {
	GHashTable *set; /* struct stall_total, each owning its frame's strings */
};

static guint total_hash(const void *key)
{
	const struct stall_total *total = key;

	return g_str_hash(total->frame.function ?: "") * 31 + total->cause;
}

static gboolean total_equal(const void *first, const void *second)
{
	const struct stall_total *a = first, *b = second;

	return a->cause == b->cause && a->is_overflow == b->is_overflow &&
	       !g_strcmp0(a->frame.function, b->frame.function) &&
	       !g_strcmp0(a->frame.file, b->frame.file);
}

static void total_free(void *pointer)
{
	struct stall_total *total = pointer;

	g_free((char *)total->frame.function);
	g_free((char *)total->frame.file);
	g_free(total);
}

struct stall_totals *stall_totals_new(void)
{
	struct stall_totals *totals = g_new(struct stall_totals, 1);

	totals->set = g_hash_table_new_full(total_hash, total_equal, total_free, nullptr);
	return totals;
}

void stall_totals_free(struct stall_totals *totals)
{
	g_hash_table_unref(totals->set);
	g_free(totals);
}

struct culprit stall_totals_culprit(const struct stall_group *group, const struct origins *origins)
{
	return culprits_of_stack(origins, group->cause == STALL_LOOP
						  ? group->first->waiter.stack
						  : group->witness->holder.stack);
}

static struct stall_total *find_total(struct stall_totals *totals, struct stall_total key)
{
	struct stall_total *total;

	if (g_hash_table_size(totals->set) >= MAX_STALL_TOTALS &&
	    !g_hash_table_contains(totals->set, &key))
		key = (struct stall_total){.is_overflow = true};
	total = g_hash_table_lookup(totals->set, &key);
	if (total)
		return total;
	total = g_memdup2(&key, sizeof(key));
	total->frame.function = g_strdup(key.frame.function);
	total->frame.file = g_strdup(key.frame.file);
	g_hash_table_add(totals->set, total);
	return total;
}

bool stall_totals_add(struct stall_totals *totals, const struct stall_group *group,
		      const struct origins *origins)
{
	/* Where threads took turns or one was preempted, any other code could have been seen. */
	bool blameless = group->cause == STALL_TURNS || group->cause == STALL_PREEMPTED;
	const struct frame *frame =
		blameless ? nullptr : stall_totals_culprit(group, origins).frame;
	struct stall_total *total = find_total(
		totals, (struct stall_total){.cause = group->cause,
					     .frame = frame ? *frame : (struct frame){}});
	uint64_t ns = group->waits[0]->duration_ns, start_ns = group->first->start_ns;
	bool repeat = total->count && !total->is_overflow && !group->first->ongoing &&
		      start_ns < total->described_ns + REPEAT_NS;

	if (frame && ns > total->longest_ns)
		total->frame.line = frame->line;
	total->count++;
	total->ns += ns;
	total->longest_ns = MAX(total->longest_ns, ns);
	if (!repeat)
		total->described_ns = start_ns;
	return repeat;
}

static int compare_totals(const void *first, const void *second)
{
	const struct stall_total *a = *(void *const *)first, *b = *(void *const *)second;

	return COMPARE(a->is_overflow, b->is_overflow) ?: COMPARE(b->ns, a->ns);
}

GPtrArray *stall_totals_rank(const struct stall_totals *totals)
{
	GPtrArray *ranked = g_ptr_array_new();
	GHashTableIter each;
	void *total;

	g_hash_table_iter_init(&each, totals->set);
	while (g_hash_table_iter_next(&each, &total, nullptr))
		g_ptr_array_add(ranked, total);
	g_ptr_array_sort(ranked, compare_totals);
	return ranked;
}
