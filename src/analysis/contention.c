/*
 * A lock and a signal are the same futex to the kernel. Threads that contend take turns: whoever
 * ends the wait also waits at that place, or runs the same function. A worker that waits for work
 * is woken by other code.
 */
#include "analysis/contention.h"

#include "analysis/modules.h"
#include "analysis/tally.h"

/* Of the waiting whose waker is known. SimpleQueue's consumers also wake each other, for nothing.
 */
#define CONDITION_TURNS_PERCENT 50
#define LOOP_TURNS_PERCENT 90

struct place {
	struct wait_site site; /* the deepest */
	GPtrArray *rows;
	GHashTable *threads;
};

static void place_free(void *pointer)
{
	struct place *place = pointer;

	g_ptr_array_unref(place->rows);
	g_hash_table_unref(place->threads);
	g_free(place);
}

bool contention_is_possible(const struct profile_row *row, const struct wait_site *site)
{
	return row->state == STATE_SLEEP && row->activity == SLEEP_LOCK &&
	       !(row->tags & (IN_BLOCKED_HOLD | IN_STOP_THE_WORLD)) && site->caller &&
	       !site->puts && !site->awaits_work && (site->depth || site->job != JOB_NONE) &&
	       site->primitive <= PRIMITIVE_SEMAPHORE;
}

static uint32_t python_part(const struct stack_table *stacks, uint32_t stack)
{
	while (stack != EMPTY_STACK && stack_frame(stacks, stack)->kind != FRAME_PYTHON)
		stack = stack_parent(stacks, stack);
	return stack;
}

/* Whether the stacks part at two lines of one function of the user's, or at one `with`. */
static bool run_same_code(const struct origins *origins, uint32_t waiter, uint32_t waker)
{
	const struct stack_table *stacks = origins_stacks(origins);
	const struct frame *waits = nullptr, *wakes = nullptr;

	waiter = python_part(stacks, waiter);
	waker = python_part(stacks, waker);
	/* A parent's id is less than its children's. */
	while (waiter != waker) {
		if (waiter > waker) {
			waits = stack_frame(stacks, waiter);
			waiter = stack_parent(stacks, waiter);
		} else {
			wakes = stack_frame(stacks, waker);
			waker = stack_parent(stacks, waker);
		}
	}
	if (!waits || !wakes)
		return waiter != EMPTY_STACK;
	if (modules_function_is(wakes->function, "__exit__"))
		return waits->file == wakes->file;
	return waits->function == wakes->function && waits->file == wakes->file &&
	       origins_of(origins, waits) >= ORIGIN_PACKAGE &&
	       strcmp(waits->function, "<module>") != 0;
}

/* A thread whose outermost function only waits here and works is a consumer, as of a SimpleQueue.
 */
static bool may_be_consumer(const struct place *place, GHashTable *pausing,
			    const struct origins *origins)
{
	const struct profile_row *row = place->rows->pdata[0];

	return place->site.job != JOB_REQUEST && place->site.depth <= 1 &&
	       origins_of(origins, place->site.caller) >= ORIGIN_PACKAGE &&
	       !g_hash_table_contains(pausing, row->thread) && !row->resource;
}

static bool is_contended(const struct place *place, GHashTable *pausing,
			 const struct origins *origins)
{
	const struct wait_site *site = &place->site;
	uint64_t woken_ns = 0, turns_ns = 0, released_ns = 0;

	if (site->in_pool || site->in_lock_class ||
	    (site->primitive == PRIMITIVE_SEMAPHORE && site->job == JOB_REQUEST))
		return true;
	for (unsigned i = 0; i < place->rows->len; i++) {
		const struct profile_row *row = place->rows->pdata[i];
		struct wait_site waker = wait_sites_read(origins, row->peer_stack);

		if (row->tags & IN_OBJECT_LOCK || (site->primitive == PRIMITIVE_NONE &&
						   !row->peer && row->thread->blocked.holder))
			return true;
		if (!row->peer)
			continue;
		woken_ns += row->ns;
		if (g_hash_table_contains(place->threads, row->peer) ||
		    run_same_code(origins, row->stack, row->peer_stack))
			turns_ns += row->ns;
		if (waker.caller && waker.primitive == PRIMITIVE_NONE)
			released_ns += row->ns;
	}
	if (!woken_ns)
		return false;
	if (site->primitive != PRIMITIVE_NONE)
		return reaches(turns_ns, CONDITION_TURNS_PERCENT, woken_ns);
	return reaches(turns_ns, LOOP_TURNS_PERCENT, woken_ns) ||
	       (reaches(released_ns, CONDITION_TURNS_PERCENT, woken_ns) &&
		!may_be_consumer(place, pausing, origins));
}

static void add_wait(GHashTable *places, const struct profile_row *row,
		     const struct wait_site *site)
{
	struct place *place = g_hash_table_lookup(places, site->caller);

	if (!place) {
		place = g_new(struct place, 1);
		*place = (struct place){*site, g_ptr_array_new(),
					g_hash_table_new(nullptr, nullptr)};
		g_hash_table_insert(places, (void *)site->caller, place);
	}
	/* A queue's own mutex is waited for at the same place as its condition. */
	place->site.primitive = MAX(place->site.primitive, site->primitive);
	place->site.job = MAX(place->site.job, site->job);
	place->site.depth = MAX(place->site.depth, site->depth);
	g_ptr_array_add(place->rows, (void *)row);
	g_hash_table_add(place->threads, (void *)row->thread);
}

GHashTable *contention_find(const struct profile *profile, const struct origins *origins)
{
	g_autoptr(GHashTable) places = g_hash_table_new_full(nullptr, nullptr, nullptr, place_free);
	g_autoptr(GHashTable) pausing = g_hash_table_new(nullptr, nullptr);
	GHashTable *contended = g_hash_table_new(nullptr, nullptr);
	const GArray *rows = profile->rows[VIEW_WALL];
	GHashTableIter each;
	void *caller, *place;

	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = &g_array_index(rows, struct profile_row, i);
		struct wait_site site;

		if (row->state != STATE_SLEEP)
			continue;
		site = wait_sites_read(origins, row->stack);
		if (contention_is_possible(row, &site))
			add_wait(places, row, &site);
		else if (site.depth == 1 && !(row->tags & IN_BLOCKED_HOLD))
			g_hash_table_add(pausing, (void *)row->thread);
	}
	g_hash_table_iter_init(&each, places);
	while (g_hash_table_iter_next(&each, &caller, &place))
		if (is_contended(place, pausing, origins))
			g_hash_table_add(contended, caller);
	return contended;
}
