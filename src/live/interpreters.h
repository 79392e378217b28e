/* Finds each traced process's interpreter, and finds it again after an exec or a dlopen. */
#pragma once

#include "live/tracer.h"

/* Takes in a forked child, which may exit or exec before it can be looked at. */
void interpreters_inherit(struct tracer *tracer, struct traced_process *child,
			  const struct traced_process *parent, uint64_t fork_ns);

/* Schedules a look if a thread's record shows a new image or new code. */
void interpreters_notice(struct tracer *tracer, struct traced_process *process,
			 const struct thread_identity *identity);

/* The process's last thread has exited. */
void interpreters_notice_exit(struct tracer *tracer, struct traced_process *process,
			      uint64_t end_ns);

/* Takes the looks that are due, and returns when the next is. */
uint64_t interpreters_update(struct tracer *tracer, struct python_finder *finder);

void interpreters_release(struct tracer *tracer, struct traced_process *process);
