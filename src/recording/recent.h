/* The latest segments of a run, packed, in bounded memory. */
#pragma once

#include "model/events.h"

struct packed_segment {
	uint64_t start_ns;
	uint64_t end_ns;
	GByteArray *blocks;
};

struct recent {
	uint64_t window_ns;
	size_t max_size;
	GQueue segments; /* struct packed_segment, whole ones only, oldest first */
	size_t size;
	bool shortened; /* the window did not fit in `max_size` at some time */
	struct packed_segment open;
	struct recording_writer *writer;
};

/* Keeps the segments that reach into the last `window_ns`, but the latest whatever its size. */
void recent_init(struct recent *recent, uint64_t window_ns, size_t max_size);
void recent_clear(struct recent *recent);

/* A trace_event_fn. */
void recent_add(void *recent, const struct trace_event *event);
