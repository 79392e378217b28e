/* Divides a process's GIL waits among the kinds of finding, by what the holder was doing. */
#pragma once

#include "analysis/inquiry.h"

/* Each nanosecond of waiting goes into one of cost_ns, or is left in the inquiry. */
struct charges {
	struct inquiry *inquiry;
	const struct thread_report *all;
	uint64_t interval_ns;
	GHashTable *holds; /* by stack */
	GHashTable *held_by_thread;
	uint64_t cost_ns[FINDING_KIND_COUNT];
	uint64_t held_ns[FINDING_KIND_COUNT];
	GPtrArray *blamed[FINDING_KIND_COUNT];
	bool retakes; /* most ordinary waiting is behind a holder that takes the GIL straight back
		       */
	bool curbed;  /* as in struct finding */
	uint64_t late_ns;  /* the GIL was free, and its next holder had no CPU */
	uint64_t timed_ns; /* of cpu-starved: what a convoy would have waited with CPUs to spare */
	unsigned long_percent; /* of a stack's blame, that must be tagged for all to be a long hold
				*/
	uint64_t alone_ns;     /* in the collector */
};

/* Also leaves the waits that are due to a lack of CPU, or to no known holder, in the inquiry. */
struct charges gil_charges_make(struct inquiry *inquiry);
void gil_charges_clear(struct charges *charges);

/* Whether the thread has short turns, and waits about a switch interval for each. */
bool gil_charges_in_convoy(const struct charges *charges, const struct thread_report *thread);
