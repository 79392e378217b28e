/*
 * Emits what each stack of each thread weighs. The kernel sums the stops that lie within one
 * segment. A stop that crosses an edge is emitted in parts: what each snapshot finds, then the
 * rest.
 */
#pragma once

#include "live/tracer.h"

/* Takes in an EVENT_WEIGHT. */
void weight_events_handle(struct tracer *tracer, const struct weight_event *event);

/* Emits and removes the kernel's sums for the segments that have ended, or for all. */
int weight_events_emit_sums(struct tracer *tracer);

/* Emits what is new of the stop in the thread's last record, if that began before `end_ns`. */
void weight_events_emit_open_stop(struct tracer *tracer, struct traced_thread *thread,
				  uint64_t end_ns);
