/* What is wrong with a process. docs/diagnosis-rules.md gives the rules and their reasons. */
#pragma once

#include "analysis/spending.h"

enum finding_kind {
	FINDING_CPU_BOUND_THREADS,
	FINDING_CONVOY,
	FINDING_LONG_HOLD,
	FINDING_BLOCKED_HOLDING,
	FINDING_GC,
	FINDING_CPU_STARVED,
	FINDING_LOCK,
	FINDING_DEADLOCK,
	FINDING_LOOP_BLOCKED,
	FINDING_THRASHING,
	FINDING_KIND_COUNT,
};

enum starvation_cause {
	CAUSE_NONE, /* in every other kind of finding */
	CAUSE_QUOTA,
	CAUSE_AFFINITY,
	CAUSE_OWN_THREADS,
	CAUSE_NEIGHBOURS,
};

struct process_summary {
	const struct process_report *process;
	bool judged;		  /* a process that is not Python is judged only if none is */
	struct thread_report sum; /* of its threads */
	uint64_t life_ns;	  /* how much of the window it lived */
	uint64_t working_ns;	  /* thread time, less waiting for work */
	uint64_t gil_held_ns;	  /* meaningful if gil_source_is_measured() */
	uint64_t stopped_ns;	  /* of its life */
	bool gil_unwatched;	  /* for so long that GIL waits may hide among its sleeps */
	double cpus_allowed;	  /* by affinity and quota; 0 if unknown */
};

/* What a lock's holder, or a blocked loop, mostly did meanwhile. */
struct meanwhile {
	enum thread_state state;
	enum activity activity;
	const char *resource;
	bool known;
};

#define CYCLE_THREADS_KEPT 4

/* Borrows from the profile. */
struct finding {
	enum finding_kind kind;
	const struct process_report *process;
	uint64_t cost_ns; /* thread time that no other finding counts */
	struct culprits culprits;
	struct thread_report victims; /* their sum; for cpu-starved, every thread */
	struct culprit victim;	      /* where they waited most */
	uint64_t life_ns;	      /* how much of the window the process lived */
	uint64_t held_ns;	      /* how long the culprits had the GIL in this way */
	uint64_t other_wait_ns;	      /* the process's GIL waiting beyond the cost */
	uint64_t alone_ns;	      /* the part of gc that is the collecting thread's own */
	bool retakes;		      /* the holder takes the GIL back as soon as it drops it */
	bool curbed;	  /* thrashing with long turns, for lack of a CPU to hand over to */
	bool side_effect; /* a convoy of background threads behind a loop that sets the pace */
	struct meanwhile meanwhile;

	uint64_t count; /* of the waits for a lock, or of a loop's long steps */
	uint64_t longest_ns;
	bool greenlets; /* the loop is gevent's */
	bool pooled;	/* a lock that several may hold at once: a pool or a semaphore */

	/* Each thread of a deadlock waits for the next. None if no cycle was seen. */
	struct culprit cycle[CYCLE_THREADS_KEPT];
	unsigned cycle_length; /* may exceed what is kept */

	enum starvation_cause cause;
	uint64_t one_cpu_ns;	 /* the part of cpu-starved that is turn-taking on a single CPU */
	uint64_t behind_ns;	 /* the part that is GIL waits behind a thread without a CPU */
	double runnable_threads; /* on average, in all the traced processes */
	unsigned pool_threads;	 /* busy threads that run no Python, as in a BLAS pool */

	/* const struct profile_row: the code to blame, and the waiting. Either may be empty. */
	GPtrArray *culprit_rows;
	GPtrArray *victim_rows;
};

/* As in the JSON, such as "long-hold" and "own-threads". CAUSE_NONE has nullptr. */
const char *finding_kind_name(enum finding_kind kind);
const char *finding_cause_name(enum starvation_cause cause);

void finding_clear(struct finding *finding);
