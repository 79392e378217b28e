/* Cuts the run into segments, and emits each one's processes, threads, weights and losses. */
#pragma once

#include "live/tracer.h"

struct segments {
	struct run_settings settings;
	uint64_t start_ns; /* of the open segment */
	uint64_t emitted_losses[LOSS_COUNT];
	struct idle_record seen_idle;
};

/* Describes the run. Call it before the first segment begins. */
void segments_init(struct segments *segments, const struct tracer *tracer);

void segments_begin(struct segments *segments, struct tracer *tracer, uint64_t start_ns);

/* When the open segment should end, to keep to its length and to bound memory. */
uint64_t segments_due_ns(const struct segments *segments, const struct tracer *tracer);

/*
 * Needs a snapshot as of `end_ns`. Forgets the threads that have exited by then. Reports its own
 * failures.
 */
[[nodiscard]] int segments_end(struct segments *segments, struct tracer *tracer, uint64_t end_ns);
