/* Finds the holders and deadlocks of threads that have been blocked on a lock for long. */
#pragma once

#include "live/tracer.h"

/* Call it at the end of a segment, before its threads are emitted. */
void blocked_update(struct tracer *tracer, uint64_t end_ns);

struct blocked_on blocked_of(const struct traced_thread *thread);
