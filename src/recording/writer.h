/* Turns an event stream into the blocks of a recording as it goes, in a few megabytes. */
#pragma once

#include <stdio.h>

#include "model/events.h"

/* Receives one block with its header. The bytes are only lent. */
typedef void recording_sink_fn(void *context, const void *block, size_t size, bool ends_segment);

struct recording_writer;

struct recording_writer *recording_writer_new(recording_sink_fn *sink, void *context);
void recording_writer_free(struct recording_writer *writer);

/* A trace_event_fn. */
void recording_writer_add(void *writer, const struct trace_event *event);

/* Compresses a packed Block message, puts a header before it, and hands it to `sink`. */
void recording_frame_block(const void *message, size_t size, bool ends_segment,
			   recording_sink_fn *sink, void *context);

/* A file is its start, the blocks of whole segments, and its end. Errors stay in the stream. */
void recording_write_start(FILE *out);
recording_sink_fn recording_write_block; /* its context is the FILE */
void recording_write_end(FILE *out);
