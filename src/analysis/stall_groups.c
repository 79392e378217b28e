#include "analysis/stall_groups.h"

#include <glib.h>
#include <stdlib.h>

#include "abi/states.h"
#include "base/compare.h"

/* A hold's waiters get the GIL one after another, so the first to end waits for the rest. */
#define HOLD_BACK_NS (100 * NS_PER_MS)
#define MAX_HOLD_BACK_NS NS_PER_SECOND
/* An ongoing stall is reported at this age, and then each time that its age has doubled. */
#define FIRST_NOTICE_NS (500 * NS_PER_MS)
#define MAX_SILENCE_NS (600 * NS_PER_SECOND)

struct wait {
	struct stall_report stall; /* first, so that a wait can be lent as one; owns its strings */
	enum stall_cause cause;
	uint64_t added_ns;
	uint64_t notice_ns; /* the duration at which an ongoing wait is next reported */
	bool stale;
	bool reported;
};

struct stall_groups {
	GPtrArray *ended;
	GHashTable *ongoing; /* by tid and of_loop: a loop's step can include a GIL wait */
	struct stack_table *stacks;
	uint64_t due_ns;
};

static void wait_free(void *pointer)
{
	struct wait *wait = pointer;

	g_free((char *)wait->stall.comm);
	g_free((char *)wait->stall.waiter.name);
	g_free((char *)wait->stall.holder.name);
	g_free(wait);
}

struct stall_groups *stall_groups_new(void)
{
	struct stall_groups *groups = g_new(struct stall_groups, 1);

	groups->ended = g_ptr_array_new_with_free_func(wait_free);
	groups->ongoing = g_hash_table_new_full(nullptr, nullptr, nullptr, wait_free);
	groups->stacks = stack_table_new();
	groups->due_ns = UINT64_MAX;
	return groups;
}

void stall_groups_free(struct stall_groups *groups)
{
	g_ptr_array_unref(groups->ended);
	g_hash_table_unref(groups->ongoing);
	stack_table_free(groups->stacks);
	g_free(groups);
}

/* A waiter reads the GIL once a switch interval, so a hold can be that much longer than it saw. */
static enum stall_cause find_pattern(const struct stall_report *stall)
{
	uint64_t interval_ns = stall->switch_interval_ns;

	if (stall->of_loop)
		return STALL_LOOP;
	if (!stall->holder.tid && stall->holder.stack == EMPTY_STACK && !stall->hold_ns)
		return STALL_UNKNOWN;
	/* Among a long run of retakes, one hold may be stretched by a lack of CPU. */
	if (stall->holder_tags & IN_RETAKES && stall->hold_ns < stall->duration_ns / 2)
		return STALL_RETAKES;
	if (interval_ns && stall->hold_ns >= LONG_HOLD_INTERVALS * interval_ns)
		return STALL_HOLD;
	if (stall->holder_tags & IN_RETAKES)
		return STALL_RETAKES;
	if (stall->hold_ns + interval_ns < stall->duration_ns / 2)
		return STALL_TURNS;
	return stall->hold_ns && stall->hold_ns >= interval_ns / 2 ? STALL_HOLD : STALL_UNTIMED;
}

static enum stall_cause find_cause(const struct stall_report *stall)
{
	enum stall_cause cause = find_pattern(stall);

	return cause == STALL_HOLD && stall->holder_tags & IN_PREEMPTED_HOLD ? STALL_PREEMPTED
									     : cause;
}

static void copy_stacks(struct stall_report *stall, struct stack_table *to,
			const struct stack_table *from)
{
	stall->waiter.stack = stack_copy(to, from, stall->waiter.stack);
	stall->holder.stack = stack_copy(to, from, stall->holder.stack);
}

void stall_groups_add(struct stall_groups *groups, const struct stall_report *stall,
		      const struct stack_table *stacks, uint64_t now)
{
	void *key = GSIZE_TO_POINTER((size_t)stall->waiter.tid << 1 | stall->of_loop);
	const struct wait *before = g_hash_table_lookup(groups->ongoing, key);
	struct wait *wait = g_new(struct wait, 1);

	*wait = (struct wait){.stall = *stall, .added_ns = now, .notice_ns = FIRST_NOTICE_NS};
	if (before && before->stall.start_ns != stall->start_ns)
		before = nullptr;
	if (before)
		wait->notice_ns = before->notice_ns;
	/* The holder may have exited since. */
	if (before && !stall->holder.tid && before->stall.hold_number == stall->hold_number) {
		wait->stall.holder.tid = before->stall.holder.tid;
		wait->stall.holder.name = before->stall.holder.name;
	}
	copy_stacks(&wait->stall, groups->stacks, stacks);
	wait->cause = find_cause(&wait->stall);
	wait->stall.comm = g_strdup(stall->comm);
	wait->stall.waiter.name = g_strdup(stall->waiter.name);
	wait->stall.holder.name = g_strdup(wait->stall.holder.name);
	if (stall->ongoing) {
		g_hash_table_insert(groups->ongoing, key, wait);
		return;
	}
	if (before)
		g_hash_table_remove(groups->ongoing, key);
	g_ptr_array_add(groups->ended, wait);
	groups->due_ns = MIN(groups->due_ns, now + HOLD_BACK_NS);
}

uint64_t stall_groups_due_ns(const struct stall_groups *groups)
{
	return groups->due_ns;
}

static int compare_causes(const struct wait *a, const struct wait *b)
{
	int order = COMPARE(a->stall.pid, b->stall.pid)
			    ?: COMPARE(a->stall.gil, b->stall.gil) ?: COMPARE(a->cause, b->cause);

	if (!order && a->cause == STALL_LOOP)
		return COMPARE(a->stall.start_ns, b->stall.start_ns)
			       ?: COMPARE(a->stall.waiter.tid, b->stall.waiter.tid);
	return order
		       ?: a->cause == STALL_HOLD || a->cause == STALL_PREEMPTED
			  ? COMPARE(a->stall.hold_number, b->stall.hold_number)
			  : 0;
}

static int compare_waits(const void *first, const void *second)
{
	const struct wait *a = *(void *const *)first, *b = *(void *const *)second;

	return compare_causes(a, b)
		       ?: COMPARE(a->stall.ongoing, b->stall.ongoing)
		       ?: COMPARE(b->stall.duration_ns, a->stall.duration_ns);
}

static int compare_starts(const void *first, const void *second)
{
	const struct stall_group *a = first, *b = second;

	return COMPARE(a->first->start_ns, b->first->start_ns);
}

static bool knows_more(const struct stall_report *a, const struct stall_report *b)
{
	return (COMPARE(!!a->holder.tid, !!b->holder.tid) ?: COMPARE(a->hold_ns, b->hold_ns)) > 0;
}

/* The group that starts the sorted `waits`. */
static struct stall_group first_group(struct wait *const *waits, size_t count)
{
	struct stall_group group = {
		.cause = waits[0]->cause,
		.waits = (const struct stall_report *const *)waits,
		.count = 1,
		.first = &waits[0]->stall,
		.witness = &waits[0]->stall,
	};

	for (; group.count < count; group.count++) {
		const struct wait *wait = waits[group.count];

		if (compare_causes(waits[0], wait) || wait->stall.ongoing != group.first->ongoing)
			break;
		if (wait->stall.start_ns < group.first->start_ns)
			group.first = &wait->stall;
		if (knows_more(&wait->stall, group.witness))
			group.witness = &wait->stall;
	}
	return group;
}

/* `left` counts the waits from the group's first to the end of them all. */
static uint64_t group_due_ns(struct wait *const *waits, size_t count, size_t left, uint64_t now)
{
	uint64_t oldest_ns = UINT64_MAX;

	if (waits[0]->stall.ongoing)
		return waits[0]->stall.start_ns + waits[0]->notice_ns;
	for (size_t i = 0; i < count; i++)
		oldest_ns = MIN(oldest_ns, waits[i]->added_ns);
	if (count < left && !compare_causes(waits[0], waits[count])) /* others are still waiting */
		return MIN(oldest_ns + MAX_HOLD_BACK_NS, now + HOLD_BACK_NS);
	return oldest_ns + HOLD_BACK_NS;
}

static void mark_reported(struct wait *const *waits, size_t count)
{
	uint64_t age_ns = waits[0]->stall.duration_ns;

	for (size_t i = 0; i < count; i++) {
		waits[i]->reported = true;
		waits[i]->notice_ns = waits[i]->stall.duration_ns + MIN(age_ns, MAX_SILENCE_NS);
	}
}

static GPtrArray *sorted_waits(struct stall_groups *groups)
{
	GPtrArray *waits = g_ptr_array_new();
	GHashTableIter iterator;
	struct wait *wait;

	g_ptr_array_extend(waits, groups->ended, nullptr, nullptr);
	g_hash_table_iter_init(&iterator, groups->ongoing);
	while (g_hash_table_iter_next(&iterator, nullptr, (void **)&wait)) {
		if (wait->stale) {
			g_hash_table_iter_remove(&iterator);
			continue;
		}
		wait->stale = true;
		g_ptr_array_add(waits, wait);
	}
	g_ptr_array_sort(waits, compare_waits);
	return waits;
}

/* Frees the stacks of the waits that are no longer kept. */
static void renew_stacks(struct stall_groups *groups, const GPtrArray *kept)
{
	struct stack_table *old = groups->stacks;

	groups->stacks = stack_table_new();
	for (unsigned i = 0; i < kept->len; i++)
		copy_stacks(&((struct wait *)kept->pdata[i])->stall, groups->stacks, old);
	stack_table_free(old);
}

void stall_groups_report(struct stall_groups *groups, uint64_t now, bool last,
			 stall_group_fn *report, void *context)
{
	g_autoptr(GPtrArray) sorted = sorted_waits(groups);
	g_autoptr(GArray) due = g_array_new(FALSE, FALSE, sizeof(struct stall_group));

	groups->due_ns = UINT64_MAX;
	for (size_t i = 0; i < sorted->len;) {
		struct wait *const *waits = (struct wait **)sorted->pdata + i;
		struct stall_group group = first_group(waits, sorted->len - i);
		uint64_t due_ns = group_due_ns(waits, group.count, sorted->len - i, now);

		if (last || due_ns <= now) {
			mark_reported(waits, group.count);
			group.stacks = groups->stacks;
			g_array_append_val(due, group);
		} else {
			groups->due_ns = MIN(groups->due_ns, due_ns);
		}
		i += group.count;
	}
	g_array_sort(due, compare_starts);
	for (unsigned i = 0; i < due->len; i++)
		report(&g_array_index(due, struct stall_group, i), context);
	renew_stacks(groups, sorted);
	for (unsigned i = groups->ended->len; i--;)
		if (((struct wait *)groups->ended->pdata[i])->reported)
			g_ptr_array_remove_index_fast(groups->ended, i);
}
