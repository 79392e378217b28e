/* The stalls of a run, summed by the function that caused them. */
#pragma once

#include "analysis/culprits.h"
#include "analysis/stall_groups.h"

/* Past this many, new culprits share one total. */
#define MAX_STALL_TOTALS 1000

struct stall_total {
	enum stall_cause cause;
	struct frame frame; /* at the longest stall's line; `function` is nullptr if no code is to
			       blame */
	bool is_overflow;
	uint64_t count;
	uint64_t ns; /* of each stall, its longest wait */
	uint64_t longest_ns;
	uint64_t described_ns; /* the start of the last stall that was no repeat */
};

struct stall_totals;

struct stall_totals *stall_totals_new(void);
void stall_totals_free(struct stall_totals *totals);

/* The code that held the GIL or blocked the loop. `origins` are of the group's stacks. */
struct culprit stall_totals_culprit(const struct stall_group *group, const struct origins *origins);

/* Returns whether it is a repeat: one that has ended, and whose like was described in the last
 * minute. */
bool stall_totals_add(struct stall_totals *totals, const struct stall_group *group,
		      const struct origins *origins);

/* const struct stall_total, costliest first. */
GPtrArray *stall_totals_rank(const struct stall_totals *totals);
