/* Where thread time went: the wall view, summed by state, reason, resource and function. */
#pragma once

#include "analysis/culprits.h"
#include "analysis/waits.h"

/* Borrows from the profile. */
struct spending {
	const struct process_report *process; /* the heaviest, if processes were merged */
	enum thread_state state;
	enum activity activity;
	const char *resource;
	enum wait_role role;
	const struct thread_report *upstream; /* for WAIT_UPSTREAM */
	bool page_faults;		      /* most of it was in them */
	struct culprit culprit;		      /* has the time */
	GPtrArray *rows;		      /* const struct profile_row */
};

/* A struct spending for each sum of `rows`, largest first. */
GArray *spending_sum(const struct origins *origins, const struct waits *waits,
		     const GPtrArray *rows, bool merge_processes);

/* Whether the time is the code's own work, and not waiting for work or for a turn to run. */
static inline bool spending_is_own_work(const struct spending *spending)
{
	return spending->role != WAIT_IDLE && spending->activity != SLEEP_STOPPED &&
	       (spending->state == STATE_ON_CPU || spending->state == STATE_SLEEP);
}

static inline const struct spending *spending_at(const GArray *spendings, unsigned index)
{
	return &g_array_index(spendings, struct spending, index);
}
