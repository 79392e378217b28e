/* The findings of every process in a profile, and where their time went. */
#pragma once

#include "analysis/findings.h"

/* Borrows from the profile. Processes that are not Python count only if none is. */
struct diagnosis {
	const struct report *report;
	GArray *findings;	 /* struct finding, costliest first */
	GPtrArray *problems;	 /* findings of one kind in one function, as the workers of a server
				    have */
	uint64_t unexplained_ns; /* GIL waits whose holder was not seen; 0 if few */
	struct thread_report sum;
	const struct thread_report *busiest; /* by CPU time; NULL without threads */
	struct culprits running;
	struct culprits sleeping;
	const char *obstacle; /* the caller's reason why finding nothing proves nothing; or NULL */
};

struct diagnosis *diagnosis_new(const struct profile *profile);
void diagnosis_free(struct diagnosis *diagnosis);

static inline const struct finding *diagnosis_finding(const struct diagnosis *diagnosis,
						      unsigned index)
{
	return &g_array_index(diagnosis->findings, struct finding, index);
}

/* Its findings, costliest first. Problems are in order of their whole cost. */
static inline const GPtrArray *diagnosis_problem(const struct diagnosis *diagnosis, unsigned index)
{
	return diagnosis->problems->pdata[index];
}

uint64_t diagnosis_problem_cost_ns(const GPtrArray *problem);
