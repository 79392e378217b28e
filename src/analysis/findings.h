/* What is wrong with one process, by rules over its profile. docs/diagnosing.md gives the reasons.
 */
#pragma once

#include "analysis/culprits.h"

enum finding_kind {
	FINDING_CPU_BOUND_THREADS,
	FINDING_CONVOY,
	FINDING_LONG_HOLD,
	FINDING_BLOCKED_HOLDING,
	FINDING_GC,
	FINDING_CPU_STARVED,
	FINDING_KIND_COUNT,
};

/* Borrows from the profile. */
struct finding {
	enum finding_kind kind;
	const struct process_report *process;
	uint64_t cost_ns;	/* thread time that no other finding counts */
	uint64_t other_wait_ns; /* the process's GIL waiting beyond that */
	struct culprits culprits;
	struct thread_report victims; /* their sum; for cpu-starved, every thread */
	struct culprit victim;	      /* where they waited most */
	uint64_t held_ns;	      /* how long the culprits had the GIL in this way */
	uint64_t one_cpu_ns; /* the part of cpu-starved that is turn-taking on a single CPU */
	uint64_t life_ns;    /* how much of the window the process lived */
};

/* One process's part of a profile. */
struct process_rows {
	const struct process_report *process;
	GPtrArray *rows[VIEW_COUNT]; /* const struct profile_row */
};

/*
 * Appends the process's findings. Returns the waiting that no rule could judge because its holder
 * was not seen, or 0 if that is too little to matter.
 */
uint64_t findings_add(GArray *findings, const struct profile *profile,
		      const struct process_rows *rows);

/* The time that a thread, or a sum of threads, wanted to run. */
static inline uint64_t findings_wanted_ns(const struct thread_report *thread)
{
	return thread->wall_ns - thread->state_ns[STATE_SLEEP];
}

/* As in the JSON, such as "long-hold". */
const char *finding_kind_name(enum finding_kind kind);
