/* Tells threads that wait for work from threads that are held up. */
#pragma once

#include "analysis/origins.h"
#include "model/profile.h"

enum wait_role {
	WAIT_WORKING,	/* part of the work, such as a query; and every row that is no sleep */
	WAIT_IDLE,	/* for work to arrive, for a timer between rounds, or for others to end */
	WAIT_CONTENDED, /* for a lock or pooled thing that another thread has */
	WAIT_UPSTREAM,	/* for input from a thread that is never idle */
};

struct waits;

/* Borrows both. */
struct waits *waits_new(const struct profile *profile, const struct origins *origins);
void waits_free(struct waits *waits);

/* For a row of the wall or off-CPU view, or a copy of one. Rows of other views are working. */
enum wait_role waits_role(const struct waits *waits, const struct profile_row *row);

static inline bool waits_is_idle(const struct waits *waits, const struct profile_row *row)
{
	return waits_role(waits, row) == WAIT_IDLE;
}

/* The thread's time, less what it spent waiting for work. */
uint64_t waits_working_ns(const struct waits *waits, const struct thread_report *thread);

/* The busy thread that a WAIT_UPSTREAM row waits for. */
const struct thread_report *waits_upstream(const struct waits *waits,
					   const struct profile_row *row);
