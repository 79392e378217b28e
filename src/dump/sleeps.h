/* Why each thread sleeps, and on what: the rules of a trace, applied to what /proc shows. */
#pragma once

#include "dump/sample.h"
#include "model/dump.h"

/*
 * Sets `sample->sleep` from the status just read: a poll's array and its descriptor last only as
 * long as the call. Returns false, leaving only the call's own reason, if the thread had moved on.
 * `tasks` is an open /proc/PID/task, and `memory` may be nullptr.
 */
bool sleeps_read(struct thread_sample *sample, int tasks, int pid, int tid,
		 const struct process *memory);

void sleeps_clear(void *sample);

/* Sets the reason of each thread's wait, and its resource unless it is for a Python lock. */
void sleeps_describe(struct dump_process *process, const GArray *samples);
