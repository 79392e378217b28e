/* Reads every traced thread's state from the kernel, and takes in threads that are new. */
#pragma once

#include "live/tracer.h"

struct snapshots {
	uint64_t taken_ns;   /* when the last one was */
	uint64_t cost_ns;    /* how long it took */
	uint64_t lost_exits; /* LOSS_THREAD_EXITS at that time */
};

/* Reports its own failures. */
[[nodiscard]] int snapshots_take(struct snapshots *snapshots, struct tracer *tracer, uint64_t now);

/* Whether one is needed ahead of the segment's end. */
bool snapshots_are_due(const struct snapshots *snapshots, const struct tracer *tracer,
		       uint64_t now);
