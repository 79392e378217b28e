/* Keeps memory flat when very many threads exit within one window. */
#pragma once

#include "live/registry.h"

/* At least this many of the exited threads that did most keep a row of their own. */
#define EXITED_THREADS_KEPT 5000

static inline bool folding_is_due(const struct registry *registry)
{
	return registry->exited_threads > 2 * EXITED_THREADS_KEPT;
}

/* Sums the others, of those that ended before `before_ns`, by process. Returns how many. */
uint64_t folding_fold(struct registry *registry, uint64_t before_ns);
