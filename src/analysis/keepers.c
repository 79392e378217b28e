/*
 * Only the end of a hold is seen, as the stack that woke a waiter. The hold's scope is the deepest
 * function on that stack in which threads spent enough time to explain the waiting. If the lock is
 * released far from where it was used, as by a framework's clean-up, the waiters' stacks are tried:
 * each goes on to hold the lock.
 */
#include "analysis/keepers.h"

#include "analysis/wait_sites.h"
#include "base/compare.h"

struct search {
	const struct origins *origins;
	const struct stack_table *stacks;
	const GPtrArray *waits;
	GPtrArray *rows;	/* all else that the waiters and wakers did */
	GHashTable *spent_ns;	/* by function, callees included */
	GHashTable *waited_ns;	/* likewise, of the waits */
	GHashTable *first_line; /* by function: the lowest from which it waited for the lock */
	uint64_t waiters;
	uint64_t needed_ns;
};

const struct frame *keepers_frame_in(const struct stack_table *stacks, uint32_t stack,
				     const struct frame *function)
{
	for (; stack != EMPTY_STACK; stack = stack_parent(stacks, stack))
		if (culprits_same_function(stack_frame(stacks, stack), function))
			return stack_frame(stacks, stack);
	return nullptr;
}

static bool precedes_lock(const struct search *search, const struct frame *frame)
{
	return frame->line && (uint64_t)frame->line < tally_of(search->first_line, frame);
}

static void add_to_functions(const struct search *search, GHashTable *tally, const GPtrArray *rows)
{
	g_autoptr(GHashTable) seen = culprits_function_table(nullptr);

	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];

		g_hash_table_remove_all(seen);
		for (uint32_t at = row->stack; at; at = stack_parent(search->stacks, at)) {
			const struct frame *frame = stack_frame(search->stacks, at);

			if (frame->kind == FRAME_PYTHON && g_hash_table_add(seen, (void *)frame) &&
			    !precedes_lock(search, frame))
				tally_add(tally, frame, row->ns);
		}
	}
}

static void note_lines(const struct search *search, uint32_t stack)
{
	for (; stack != EMPTY_STACK; stack = stack_parent(search->stacks, stack)) {
		const struct frame *frame = stack_frame(search->stacks, stack);

		if (frame->line > 0 &&
		    (!tally_of(search->first_line, frame) || precedes_lock(search, frame)))
			g_hash_table_insert(search->first_line, (void *)frame,
					    GSIZE_TO_POINTER(frame->line));
	}
}

static void add_thread(struct search *search, const struct inquiry *inquiry, GHashTable *seen,
		       const struct thread_report *thread)
{
	const GPtrArray *rows;

	if (!thread || !g_hash_table_add(seen, (void *)thread))
		return;
	rows = inquiry_rows_of(inquiry, thread);
	for (unsigned i = 0; i < rows->len; i++) {
		struct profile_row *row = rows->pdata[i];
		struct wait_site site = row->state == STATE_SLEEP
						? wait_sites_read(search->origins, row->stack)
						: (struct wait_site){};

		/* A waker in another process has waits of its own for this lock. */
		if (!site.awaits_work && !(row->tags & IN_ACCEPT) &&
		    !(row->activity == SLEEP_LOCK && g_hash_table_contains(seen, site.caller)))
			g_ptr_array_add(search->rows, row);
	}
}

static void gather(struct search *search, const struct inquiry *inquiry)
{
	g_autoptr(GHashTable) seen =
		g_hash_table_new(nullptr, nullptr); /* places of waits, and threads */
	g_autoptr(GHashTable) waiters = g_hash_table_new(nullptr, nullptr);

	for (unsigned i = 0; i < search->waits->len; i++)
		g_hash_table_add(
			seen, (void *)wait_sites_read(
				      search->origins,
				      ((const struct profile_row *)search->waits->pdata[i])->stack)
				      .caller);
	for (unsigned i = 0; i < search->waits->len; i++) {
		const struct profile_row *row = search->waits->pdata[i];

		if (g_hash_table_add(waiters, (void *)row->thread))
			search->waiters += MAX(row->thread->folded, 1);
		note_lines(search, row->stack);
		add_thread(search, inquiry, seen, row->thread);
		add_thread(search, inquiry, seen, row->peer);
	}
	add_to_functions(search, search->spent_ns, search->rows);
	add_to_functions(search, search->waited_ns, search->waits);
	/* The lock was held for at least as long as its mean waiter waited. Samples are rough. */
	search->needed_ns = inquiry_sum(search->waits) / MAX(search->waiters, 1) / 2;
}

static const struct frame *scope_of(const struct search *search, uint32_t stack)
{
	for (; stack && !origins_dispatcher_at(search->origins, stack);
	     stack = stack_parent(search->stacks, stack)) {
		const struct frame *frame = stack_frame(search->stacks, stack);

		if (tally_of(search->spent_ns, frame) > search->needed_ns)
			return frame;
	}
	return nullptr;
}

/*
 * A queue of waiters wakes each other in turn, however briefly each holds the lock. So a function
 * that ends far more waiting than it suffers is the cause, whatever its share of the wake-ups.
 */
static const struct frame *best_scope(const struct search *search, bool of_wakers)
{
	g_autoptr(GHashTable) ended_ns = culprits_function_table(nullptr);
	g_autoptr(GPtrArray) scopes = g_ptr_array_new();
	const struct frame *best = nullptr;
	double best_score = 0;

	for (unsigned i = 0; i < search->waits->len; i++) {
		const struct profile_row *row = search->waits->pdata[i];
		const struct frame *scope =
			scope_of(search, of_wakers ? row->peer_stack : row->stack);

		if (scope && tally_add(ended_ns, scope, row->ns) == row->ns)
			g_ptr_array_add(scopes, (void *)scope);
	}
	for (unsigned i = 0; i < scopes->len; i++) {
		const struct frame *scope = scopes->pdata[i];
		uint64_t ns = tally_of(ended_ns, scope);
		double score = MIN((double)ns, (double)tally_of(search->spent_ns, scope) *
						       (double)search->waiters);

		if (ns > 2 * tally_of(search->waited_ns, scope))
			score *= 2.0 * (double)search->waiters;
		if (ns > search->needed_ns && score > best_score) {
			best = scope;
			best_score = score;
		}
	}
	return best;
}

/*
 * Clean-up that returns an item to a pool takes time too, but an item's user takes far more: a pool
 * that is exhausted is held all the while.
 */
static const struct frame *user_of_pool(struct search *search, uint64_t life_ns)
{
	uint64_t usual_ns = search->needed_ns;
	const struct frame *scope;

	search->needed_ns = MAX(usual_ns, MIN(inquiry_sum(search->waits), life_ns) / 3);
	scope = best_scope(search, false);
	if (!scope)
		search->needed_ns = usual_ns;
	return scope;
}

struct lined_row {
	int line;
	struct profile_row *row;
};

static int by_line(const void *left, const void *right)
{
	return COMPARE(((const struct lined_row *)left)->line,
		       ((const struct lined_row *)right)->line);
}

/*
 * Where a `with` block ends is not known, so lines are taken in order until their own time explains
 * the waiting. A lock cannot be held for more than `most_ns`, so a line that passes that is
 * outside. Woken waiters queue for a CPU at the lock's own line, and do not hold it yet.
 */
static GPtrArray *rows_in_scope(const struct search *search, const struct frame *scope,
				uint64_t most_ns)
{
	g_autoptr(GArray) lined = g_array_new(FALSE, FALSE, sizeof(struct lined_row));
	GPtrArray *rows = g_ptr_array_new();
	uint64_t ns = 0, own_ns = 0, waking_ns = 0;

	for (unsigned i = 0; i < search->rows->len; i++) {
		struct profile_row *row = search->rows->pdata[i];
		const struct frame *frame = keepers_frame_in(search->stacks, row->stack, scope);

		if (frame && !precedes_lock(search, frame))
			g_array_append_val(lined, ((struct lined_row){frame->line, row}));
	}
	g_array_sort(lined, by_line);
	for (unsigned i = 0; i < lined->len && own_ns <= search->needed_ns;) {
		const struct lined_row *all = (const void *)lined->data;
		g_autoptr(GPtrArray) of_line = g_ptr_array_new();
		bool explained = ns > search->needed_ns;

		for (int line = all[i].line; i < lined->len && all[i].line == line; i++)
			g_ptr_array_add(of_line, all[i].row);
		ns += inquiry_sum(of_line);
		own_ns += inquiry_own_ns(of_line);
		if (all[i - 1].line == (int)tally_of(search->first_line, scope))
			waking_ns = ns - own_ns;
		if (explained && ns - waking_ns > most_ns)
			break;
		g_ptr_array_extend(rows, of_line, nullptr, nullptr);
	}
	return rows;
}

/* A holder that never let go has woken nobody. It was found in its `with` block at the end. */
static GPtrArray *rows_of_holder(const struct inquiry *inquiry, const GPtrArray *waits)
{
	const struct thread_report *holder = nullptr;
	uint64_t unended_ns = 0;
	GPtrArray *rows = g_ptr_array_new();

	for (unsigned i = 0; i < waits->len; i++) {
		const struct profile_row *row = waits->pdata[i];

		if (!row->peer && inquiry_holder_of(inquiry, row->thread)) {
			holder = inquiry_holder_of(inquiry, row->thread);
			unended_ns += row->ns;
		}
	}
	if (holder && unended_ns > inquiry_sum(waits) / 2)
		g_ptr_array_extend(rows, (GPtrArray *)inquiry_rows_of(inquiry, holder), nullptr,
				   nullptr);
	return rows;
}

struct keeper keepers_find(const struct inquiry *inquiry, const GPtrArray *waits, bool pooled)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	g_autoptr(GHashTable) spent_ns = culprits_function_table(nullptr);
	g_autoptr(GHashTable) waited_ns = culprits_function_table(nullptr);
	g_autoptr(GHashTable) first_line = culprits_function_table(nullptr);
	struct search search = {.origins = inquiry->context->origins,
				.stacks = inquiry->context->profile->stacks,
				.waits = waits,
				.rows = rows,
				.spent_ns = spent_ns,
				.waited_ns = waited_ns,
				.first_line = first_line};
	struct keeper keeper = {.rows = rows_of_holder(inquiry, waits)};

	if (keeper.rows->len)
		return keeper;
	gather(&search, inquiry);
	keeper.scope = best_scope(&search, true);
	if (pooled && (!tally_of(waited_ns, keeper.scope) ||
		       origins_of(search.origins, keeper.scope) != ORIGIN_USER))
		keeper.scope = user_of_pool(&search, inquiry->summary->life_ns) ?: keeper.scope;
	keeper.scope = keeper.scope ?: best_scope(&search, false);
	if (keeper.scope) {
		g_ptr_array_unref(keeper.rows);
		keeper.rows =
			rows_in_scope(&search, keeper.scope,
				      pooled ? UINT64_MAX : inquiry->summary->life_ns / 4 * 5);
	}
	return keeper;
}
