/* Keeps the longest markers within a budget. The others are counted, and their time is summed. */
#pragma once

#include "account/markers.h"
#include "account/time_bins.h"

struct marker_store {
	uint64_t budget;
	GArray *markers;
	struct time_bins *sums; /* the time of those left out */
	uint64_t min_rank;	/* the shortest length that is still kept */
	uint64_t pinned;
	uint64_t left_out;
	uint64_t blockers_left_out; /* counted apart, since with uprobes none is drawn */
};

void marker_store_init(struct marker_store *store, uint64_t budget);
void marker_store_clear(struct marker_store *store);

bool marker_store_would_keep(const struct marker_store *store, const struct marker *marker);
void marker_store_add(struct marker_store *store, const struct marker *marker);

/* For instants and gaps, which matter whatever their length but must not crowd out the rest. */
void marker_store_add_pinned(struct marker_store *store, struct marker marker);

/* Adds a marker's time to the sums, and neither keeps nor counts the marker. */
void marker_store_add_time(struct marker_store *store, const struct marker *marker);

/* Between calls of this, the store may be somewhat over its budget. */
void marker_store_prune(struct marker_store *store);
