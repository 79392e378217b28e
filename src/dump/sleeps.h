/* Why each thread sleeps, and on what: the rules of a trace, applied to what /proc shows. */
#pragma once

#include "dump/sample.h"
#include "model/dump.h"

/* Sets the reason of each thread's wait, and its resource unless it is for a Python lock. */
void sleeps_describe(struct dump_process *process, const GArray *samples,
		     const struct process *memory);
