/* What the rules know of one process, and how they report on it. */
#pragma once

#include "analysis/findings.h"
#include "analysis/tally.h"

/* What the traced processes ask of the CPUs together. */
struct demand {
	uint64_t ran_ns;
	uint64_t queued_ns;
	uint64_t pool_ns; /* running or queued, in threads of a Python that run no Python */
	uint64_t span_ns; /* the longest life */
};

/* What the rules know of the whole profile. */
struct context {
	const struct profile *profile;
	const struct origins *origins;
	const struct waits *waits;
	GHashTable *rows_by_thread; /* of the wall view */
	GHashTable *threads_by_key;
	GHashTable *pool_threads; /* a set of those in demand.pool_ns */
	struct demand demand;
	GHashTable *claimed; /* a set of the wall view's rows that a finding counts */
	GArray *findings;
};

struct inquiry {
	struct context *context;
	const struct process_summary *summary;
	GPtrArray *rows[VIEW_COUNT];		    /* const struct profile_row */
	GPtrArray *loop_stalls;			    /* const struct loop_stall_row */
	const struct thread_report *saturated_loop; /* or nullptr */

	/* The rules for the GIL leave these for the rule on CPUs, which runs last. */
	uint64_t behind_ns;
	uint64_t one_cpu_ns;
	uint64_t unexplained_ns;
	unsigned turns; /* the number, from 1, of the costliest finding of turn-taking; 0 if none */
};

/*
 * Appends a finding, and returns it for the rule to complete before it adds another. Ranks both
 * lists of rows, and keeps them. The victims are the threads of `victim_rows`.
 */
struct finding *inquiry_report(const struct inquiry *inquiry, enum finding_kind kind,
			       uint64_t cost_ns, GPtrArray *culprit_rows, GPtrArray *victim_rows);

void inquiry_claim(const struct inquiry *inquiry, const GPtrArray *rows);
bool inquiry_is_claimed(const struct inquiry *inquiry, const struct profile_row *row);

/* The wall view's rows of any traced thread. */
const GPtrArray *inquiry_rows_of(const struct inquiry *inquiry, const struct thread_report *thread);

/* The thread that held the lock that `thread` was waiting for at the end, or nullptr. */
const struct thread_report *inquiry_holder_of(const struct inquiry *inquiry,
					      const struct thread_report *thread);

uint64_t inquiry_sum(const GPtrArray *rows);

/* The time of the rows that is their code's own: on CPU or asleep, and not waiting to run. */
uint64_t inquiry_own_ns(const GPtrArray *rows);

/* That own time, less waiting for work and for locks, so that one finding does not hide another. */
uint64_t inquiry_work_ns(const struct inquiry *inquiry, const GPtrArray *rows);

/* The heaviest part of the own time. */
struct meanwhile inquiry_meanwhile(const struct inquiry *inquiry, const GPtrArray *rows);
