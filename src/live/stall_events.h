/* Resolves the kernel's records of long waits, and emits them as stalls. */
#pragma once

#include "live/tracer.h"

/* `now` ends a stall that is still going on. */
void stall_events_handle(struct tracer *tracer, const struct stall *stall, uint64_t now);
