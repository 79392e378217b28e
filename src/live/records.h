/* Routes each record from the kernel to the part of live/ that wants it. */
#pragma once

#include <stddef.h>

/* A capture_record_fn, whose context is the struct tracer. */
void records_handle(void *context, const void *record, size_t size);
