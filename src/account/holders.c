#include "account/holders.h"

#include <glib.h>

#define GENERATIONS 3
#define OVERLAP_BITS 14
#define OVERLAP_PROBES 16

struct blocker {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t thread;
	uint32_t stack;
	uint32_t generation;
};

/*
 * A sum of overlaps, in a hash table whose slots are valid for one search only and so need no
 * clearing. A thousand waits can each overlap a thousand blockers, and for that a GHashTable takes
 * twenty times as long.
 */
struct overlap {
	uint64_t search;
	uint64_t key;
	uint64_t ns;
};

struct holders {
	GHashTable *gils; /* to a GArray of struct blocker, in order of their ends */
	uint32_t generation;
	uint64_t search;
	struct overlap overlaps[(1 << OVERLAP_BITS) + OVERLAP_PROBES];
};

struct holders *holders_new(void)
{
	struct holders *holders = g_new0(struct holders, 1);

	holders->gils =
		g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)g_array_unref);
	return holders;
}

void holders_free(struct holders *holders)
{
	if (!holders)
		return;
	g_hash_table_unref(holders->gils);
	g_free(holders);
}

static struct blocker *blocker_at(const GArray *blockers, guint index)
{
	return &g_array_index(blockers, struct blocker, index);
}

static guint first_ending_after(const GArray *blockers, uint64_t ns)
{
	guint low = 0, high = blockers->len;

	if (high && blocker_at(blockers, high - 1)->end_ns <= ns)
		return high;
	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (blocker_at(blockers, middle)->end_ns > ns)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

void holders_add(struct holders *holders, const struct marker *marker)
{
	GArray *blockers = g_hash_table_lookup(holders->gils, GSIZE_TO_POINTER(marker->gil));
	struct blocker blocker = {marker->start_ns, marker->end_ns, marker->thread, marker->stack,
				  holders->generation};

	if (!blockers) {
		blockers = g_array_new(FALSE, FALSE, sizeof(blocker));
		g_hash_table_insert(holders->gils, GSIZE_TO_POINTER(marker->gil), blockers);
	}
	g_array_insert_val(blockers, first_ending_after(blockers, blocker.end_ns), blocker);
}

/* Returns the key's sum so far. If the table has no room for the key, returns `ns` alone. */
static uint64_t add_overlap(struct holders *holders, uint64_t key, uint64_t ns)
{
	struct overlap *slot = &holders->overlaps[key * 0x9e3779b97f4a7c15 >> (64 - OVERLAP_BITS)];

	for (int i = 0; i < OVERLAP_PROBES; i++, slot++) {
		if (slot->search != holders->search)
			*slot = (struct overlap){holders->search, key, 0};
		if (slot->key == key)
			return slot->ns += ns;
	}
	return ns;
}

/* The thread that overlaps the wait most; or, given that thread, its stack that does. */
static uint64_t heaviest(struct holders *holders, const GArray *blockers, const struct marker *wait,
			 const uint64_t *thread, uint64_t *max_ns)
{
	uint64_t best = 0;

	*max_ns = 0;
	holders->search++;
	for (guint i = first_ending_after(blockers, wait->start_ns);
	     i < blockers->len && blocker_at(blockers, i)->start_ns < wait->end_ns; i++) {
		const struct blocker *blocker = blocker_at(blockers, i);
		uint64_t key = thread ? blocker->stack : blocker->thread, ns;

		if (thread ? blocker->thread != *thread : blocker->thread == wait->thread)
			continue;
		ns = add_overlap(holders, key,
				 MIN(blocker->end_ns, wait->end_ns) -
					 MAX(blocker->start_ns, wait->start_ns));
		if (ns > *max_ns) {
			*max_ns = ns;
			best = key;
		}
	}
	return best;
}

void holders_name(struct holders *holders, struct marker *wait)
{
	const GArray *blockers = g_hash_table_lookup(holders->gils, GSIZE_TO_POINTER(wait->gil));
	struct marker_holder holder;
	uint64_t stack_ns;

	if (!blockers)
		return;
	holder.thread = heaviest(holders, blockers, wait, nullptr, &holder.ns);
	if (holder.ns <= wait->holder.ns)
		return;
	holder.stack = heaviest(holders, blockers, wait, &holder.thread, &stack_ns);
	wait->holder = holder;
}

static gboolean forget_old(void *gil, void *value, void *context)
{
	const struct holders *holders = context;
	GArray *blockers = value;
	guint kept = 0;

	for (guint i = 0; i < blockers->len; i++)
		if (holders->generation - blocker_at(blockers, i)->generation <= GENERATIONS)
			*blocker_at(blockers, kept++) = *blocker_at(blockers, i);
	g_array_set_size(blockers, kept);
	return !kept;
}

void holders_age(struct holders *holders)
{
	holders->generation++;
	g_hash_table_foreach_remove(holders->gils, forget_old, holders);
}
