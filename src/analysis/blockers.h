/* Every function that made threads wait for the GIL, named as `why` names its culprits. */
#pragma once

#include "analysis/culprits.h"

/* Borrows from the profile's report and stacks. */
struct blocker {
	const struct process_report *process;
	const struct frame *name; /* the culprit's frame, or else a label such as "[GIL free]" */
	struct culprit culprit;	  /* has no thread if none earned the blame */
	uint32_t tags;		  /* those that held for most of it */
};

/* struct blocker, costliest first. They add up to the gil-blame view. */
GArray *blockers_rank(const struct profile *profile);
