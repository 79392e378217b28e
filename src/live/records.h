/* Routes each record from the kernel to the part of live/ that wants it. */
#pragma once

#include "live/tracer.h"

/* A capture_record_fn, whose context is the struct tracer. */
void records_handle(void *context, const void *record, size_t size);

/* Ends a thread as of its last record, whether or not that was the record of its exit. */
void records_end_thread(struct tracer *tracer, struct traced_thread *thread);
