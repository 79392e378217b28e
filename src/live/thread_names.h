/* Reads thread names, and with them a process's facts, within a budget of CPU time. */
#pragma once

#include "live/tracer.h"

/* Starts zeroed. */
struct name_budget {
	uint64_t allowed_ns; /* no reading before this */
	unsigned next_process;
};

/* Schedules a read, since the process has a thread that may soon have a name. */
void thread_names_expect(struct traced_process *process);

/* Does the reads that are due, and returns when the next is. */
uint64_t thread_names_update(struct tracer *tracer, struct name_budget *budget);

/* Reads every Python process again, as far as the budget goes. */
void thread_names_refresh(struct tracer *tracer, struct name_budget *budget, bool ignore_budget);
