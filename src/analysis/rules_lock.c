/* Threads that queue for a lock, a semaphore or a pooled thing. Each is a finding of its own. */
#include "analysis/keepers.h"
#include "analysis/rules.h"
#include "analysis/wait_sites.h"
#include "base/compare.h"

#define MAX_LOCKS 12 /* in one process: judging each reads all the stacks of its threads */
#define LIFE_PERCENT 10
#define WORK_PERCENT 5	       /* of the waiters' own work */
#define UNSEEN_LIFE_PERCENT 50 /* if the holder is not known */

/* Union-find over frames: the lines that wait for one lock or release it end up in one set. */
static const struct frame *root_of(GHashTable *parents, const struct frame *frame)
{
	const struct frame *parent, *grandparent;

	while ((parent = g_hash_table_lookup(parents, frame))) {
		if ((grandparent = g_hash_table_lookup(parents, parent)))
			g_hash_table_insert(parents, (void *)frame, (void *)grandparent);
		frame = parent;
	}
	return frame;
}

static const struct frame *lock_at(const struct inquiry *inquiry, GHashTable *parents,
				   uint32_t stack)
{
	return root_of(parents, wait_sites_read(inquiry->context->origins, stack).caller);
}

/* A list of rows for each lock. */
static GPtrArray *waits_by_lock(const struct inquiry *inquiry)
{
	const GPtrArray *rows = inquiry->rows[VIEW_WALL];
	g_autoptr(GHashTable) parents = g_hash_table_new(nullptr, nullptr);
	g_autoptr(GHashTable) by_root = lists_new();
	g_autoptr(GPtrArray) waits = g_ptr_array_new();
	GPtrArray *locks = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);

	for (unsigned i = 0; i < rows->len; i++) {
		struct profile_row *row = rows->pdata[i];
		const struct frame *waiter, *waker;

		if (waits_role(inquiry->context->waits, row) != WAIT_CONTENDED ||
		    inquiry_is_claimed(inquiry, row))
			continue;
		g_ptr_array_add(waits, row);
		waiter = lock_at(inquiry, parents, row->stack);
		waker = lock_at(inquiry, parents, row->peer_stack);
		if (waker && waker != waiter)
			g_hash_table_insert(parents, (void *)waker, (void *)waiter);
	}
	for (unsigned i = 0; i < waits->len; i++) {
		struct profile_row *row = waits->pdata[i];
		GPtrArray *lock = lists_at(by_root, lock_at(inquiry, parents, row->stack));

		if (!lock->len)
			g_ptr_array_add(locks, g_ptr_array_ref(lock));
		g_ptr_array_add(lock, row);
	}
	return locks;
}

static uint64_t work_of_waiters(const struct inquiry *inquiry, const GPtrArray *waits)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
	uint64_t ns = 0;

	for (unsigned i = 0; i < waits->len; i++) {
		const struct thread_report *thread =
			((struct profile_row *)waits->pdata[i])->thread;

		if (g_hash_table_add(seen, (void *)thread))
			ns += inquiry_work_ns(inquiry, inquiry_rows_of(inquiry, thread));
	}
	return ns;
}

/* The user's function that took the lock is the culprit, and what it called is `inside`. */
static void blame_scope(const struct inquiry *inquiry, struct finding *finding,
			const struct frame *scope)
{
	const struct origins *origins = inquiry->context->origins;
	struct culprit *top = finding->culprits.top;
	const struct frame *line;

	if (!scope || origins_of(origins, scope) != ORIGIN_USER ||
	    !(line = keepers_frame_in(origins_stacks(origins), top->stack, scope)))
		return;
	if (!culprits_same_function(top->frame, line))
		top->inside = top->frame;
	top->frame = line;
	top->ns = finding->culprits.total_ns;
	memset(&top[1], 0, sizeof(*top) * (CULPRITS_KEPT - 1));
}

static void judge(const struct inquiry *inquiry, GPtrArray *waits)
{
	uint64_t cost_ns = inquiry_sum(waits), life_ns = inquiry->summary->life_ns;
	uint64_t own_ns, work_ns, pooled_ns = 0, woken_ns = 0;
	g_autoptr(GPtrArray) held = nullptr;
	struct finding *finding;
	struct keeper keeper;

	if (!reaches(cost_ns, LIFE_PERCENT, life_ns))
		return;
	work_ns = work_of_waiters(inquiry, waits);
	if (!reaches(cost_ns, WORK_PERCENT, work_ns))
		return;
	for (unsigned i = 0; i < waits->len; i++) {
		const struct profile_row *row = waits->pdata[i];
		struct wait_site site = wait_sites_read(inquiry->context->origins, row->stack);

		pooled_ns += site.primitive != PRIMITIVE_NONE ? row->ns : 0;
		woken_ns += row->peer ? row->ns : 0;
	}
	keeper = keepers_find(inquiry, waits, pooled_ns > cost_ns / 2);
	held = keeper.rows;
	/* A holder that waits for a CPU or the GIL makes a queue that is not the lock's fault. */
	if (held->len)
		own_ns = portion(cost_ns, inquiry_own_ns(held), inquiry_sum(held));
	else
		own_ns = MAX(pooled_ns, cost_ns - woken_ns);
	if (!reaches(own_ns, held->len ? LIFE_PERCENT : UNSEEN_LIFE_PERCENT, life_ns) ||
	    !reaches(own_ns, WORK_PERCENT, work_ns))
		return;

	inquiry_claim(inquiry, waits);
	finding = inquiry_report(inquiry, FINDING_LOCK, cost_ns, held, waits);
	finding->pooled = pooled_ns > cost_ns / 2;
	finding->held_ns = inquiry_sum(held);
	finding->meanwhile = inquiry_meanwhile(inquiry, held);
	blame_scope(inquiry, finding, keeper.scope);
}

struct lock {
	GPtrArray *waits;
	uint64_t cost_ns;
};

static int by_cost(const void *left, const void *right)
{
	return COMPARE(((const struct lock *)right)->cost_ns, ((const struct lock *)left)->cost_ns);
}

void rules_lock(struct inquiry *inquiry)
{
	g_autoptr(GPtrArray) locks = nullptr;
	g_autoptr(GArray) costs = nullptr;

	/* To the kernel, the GIL is a lock like any other. */
	if (inquiry->summary->gil_unwatched)
		return;
	locks = waits_by_lock(inquiry);
	costs = g_array_sized_new(FALSE, FALSE, sizeof(struct lock), locks->len);
	for (unsigned i = 0; i < locks->len; i++)
		g_array_append_val(costs,
				   ((struct lock){locks->pdata[i], inquiry_sum(locks->pdata[i])}));
	g_array_sort(costs, by_cost);
	for (unsigned i = 0; i < MIN(costs->len, MAX_LOCKS); i++)
		judge(inquiry, g_array_index(costs, struct lock, i).waits);
}
