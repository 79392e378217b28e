/* The findings of every process in a profile, and where their time went. */
#pragma once

#include "analysis/findings.h"

/* Findings of one kind in one function, as the workers of a server have. */
struct problem {
	GPtrArray *findings; /* const struct finding, costliest first */
	uint64_t cost_ns;
};

static inline const struct finding *problem_costliest(const struct problem *problem)
{
	return problem->findings->pdata[0];
}

/* Why finding nothing would prove nothing. */
enum obstacle {
	OBSTACLE_NONE,
	OBSTACLE_NO_PROCESS,
	OBSTACLE_STOPPED,	    /* for nearly all of the window */
	OBSTACLE_UNTRACED_CHILDREN, /* of a process that did next to nothing itself */
	OBSTACLE_GIL_UNWATCHED,	    /* an unsupported or unreadable Python, or a long gap */
	OBSTACLE_HOLDER_UNSEEN,
};

/* Borrows from the profile, and depends on nothing else. Totals are of the judged processes. */
struct diagnosis {
	const struct report *report;
	const struct profile *profile;
	struct origins *origins;
	struct waits *waits;
	GArray *processes; /* struct process_summary, in the report's order */
	GArray *findings;  /* struct finding, costliest first */
	GArray *problems;  /* struct problem, costliest first */
	GArray *time;	   /* struct spending, of every process, each apart */
	GArray *overview;  /* struct spending, of the judged processes together */

	struct thread_report sum;
	uint64_t working_ns;
	uint64_t own_ns; /* the part of that which is spending_is_own_work() */
	bool almost_idle;
	uint64_t unexplained_ns; /* GIL waits whose holder was not seen; 0 if few */
	enum obstacle obstacle;
	const struct process_summary *obstructed; /* the process that the obstacle is in */
	const struct process_summary *stopped;	  /* the one stopped for longest, or nullptr */
	const struct thread_report
		*saturated_loop; /* an event loop that is never idle, or nullptr */
	/* The busiest event loop, if loops do most of the work and all have time to spare. */
	const struct thread_report *spare_loop;
};

/* `apps` is as for origins_new(). */
struct diagnosis *diagnosis_new(const struct profile *profile, const char *const *apps);
void diagnosis_free(struct diagnosis *diagnosis);

static inline const struct finding *diagnosis_finding(const struct diagnosis *diagnosis,
						      unsigned index)
{
	return &g_array_index(diagnosis->findings, struct finding, index);
}

static inline const struct problem *diagnosis_problem(const struct diagnosis *diagnosis,
						      unsigned index)
{
	return &g_array_index(diagnosis->problems, struct problem, index);
}

static inline const struct process_summary *diagnosis_process(const struct diagnosis *diagnosis,
							      unsigned index)
{
	return &g_array_index(diagnosis->processes, struct process_summary, index);
}
