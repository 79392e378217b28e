#include "account/marker_store.h"

#include "account/piece.h"

enum {
	PINNED_FRACTION = 10, /* of the budget */
	SLACK_FRACTION = 4,   /* of the budget: how many more are kept between two prunings */
};

void marker_store_init(struct marker_store *store, uint64_t budget)
{
	*store = (struct marker_store){
		.budget = budget, .markers = markers_new(1), .sums = time_bins_new(MAX_TIME_BINS)};
}

void marker_store_clear(struct marker_store *store)
{
	time_bins_free(store->sums);
	g_array_unref(store->markers);
}

static uint64_t rank_of(const struct marker *marker)
{
	return marker->pinned ? INT64_MAX : marker_length(marker);
}

bool marker_store_would_keep(const struct marker_store *store, const struct marker *marker)
{
	return rank_of(marker) >= store->min_rank;
}

void marker_store_add_time(struct marker_store *store, const struct marker *marker)
{
	for (int state = 0; marker_has_weight(marker) && state <= STATE_UNKNOWN; state++) {
		bool bare = marker_lacks_stack(marker, state);

		if (marker_weight(marker, state))
			time_bins_add(store->sums,
				      &(struct time_bin){
					      .thread = marker->thread,
					      .start_ns = marker->start_ns,
					      .end_ns = marker->end_ns,
					      .amount = marker_weight(marker, state),
					      .stack = bare ? STACK_NOT_SAMPLED : marker->stack,
					      .tags = bare ? 0 : marker->tags,
					      .state = state,
				      });
	}
}

/* Returns false for a marker that is too short, after counting it and summing its time. */
static bool admit(struct marker_store *store, const struct marker *marker)
{
	if (marker_store_would_keep(store, marker))
		return true;
	++*(marker->kind == MARKER_BLOCKER ? &store->blockers_left_out : &store->left_out);
	marker_store_add_time(store, marker);
	return false;
}

/* Finds, bit by bit, the lowest rank at which the budget holds, and leaves out all below it. */
void marker_store_prune(struct marker_store *store)
{
	uint64_t budget = store->budget, too_low = 0, bits = 0;
	guint count = store->markers->len, admitted = 0;
	g_autofree uint64_t *ranks = g_new(uint64_t, count);

	for (guint i = 0; i < count; i++) {
		ranks[i] = rank_of(marker_at(store->markers, i));
		bits |= ranks[i] == INT64_MAX ? 0 : ranks[i];
	}
	for (int bit = (int)g_bit_storage(bits) - 1; count > budget && bit >= 0; bit--) {
		uint64_t trial = too_low | 1ULL << bit, kept = 0;

		for (guint i = 0; i < count; i++)
			kept += ranks[i] >= trial;
		too_low = kept > budget ? trial : too_low;
	}
	if (count > budget)
		store->min_rank = MAX(store->min_rank, too_low + 1);
	for (guint i = 0; i < count; i++)
		if (admit(store, marker_at(store->markers, i)))
			*marker_at(store->markers, admitted++) = *marker_at(store->markers, i);
	g_array_set_size(store->markers, admitted);
}

void marker_store_add(struct marker_store *store, const struct marker *marker)
{
	if (!admit(store, marker))
		return;
	g_array_append_vals(store->markers, marker, 1);
	if (store->markers->len > store->budget + store->budget / SLACK_FRACTION)
		marker_store_prune(store);
}

void marker_store_add_pinned(struct marker_store *store, struct marker marker)
{
	marker.pinned = store->pinned++ < store->budget / PINNED_FRACTION;
	marker_store_add(store, &marker);
}
