/* The flight recorder: keeps the latest events of a run, and saves them when asked. */
#pragma once

#include "model/events.h"

struct flight_options {
	const char *directory;
	uint64_t window_ns;
	uint64_t keep_size; /* of all its files in the directory, in bytes */
};

struct flight;

/* Fails, and says why, if the directory cannot be written. */
[[nodiscard]] int flight_new(const struct flight_options *options, struct flight **flight);
void flight_free(struct flight *flight);

/* A trace_event_fn. For a moment after a save, it adds each segment to that file. */
void flight_add(void *flight, const struct trace_event *event);

/*
 * Saves the segments that have ended. Returns the path of a whole recording that has them, which
 * holds until the next call; or nullptr, after saying why unless the last call failed too.
 */
const char *flight_save(struct flight *flight);
