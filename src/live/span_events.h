/* Resolves the kernel's timeline records, and emits them as spans. */
#pragma once

#include "live/tracer.h"

void span_events_handle_cycle(struct tracer *tracer, const struct cycle *cycle);
void span_events_handle_span(struct tracer *tracer, const struct span_event *event);
void span_events_emit_creation(struct tracer *tracer, const struct traced_thread *thread,
			       int creator_tid);

/* Emits what a thread was in the middle of when it, or the run, ended. */
void span_events_emit_unfinished(struct tracer *tracer, const struct thread_record *record);

/* At a segment's end, so that a recording that is cut there has the thread's last stretch. */
void span_events_emit_open_cycle(struct tracer *tracer, const struct traced_thread *thread);
