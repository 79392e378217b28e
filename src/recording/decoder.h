/* Turns untrusted Block messages into events that are safe to hand to account/. */
#pragma once

#include "recording/fields.h"

struct decoder {
	trace_event_fn *on_event;
	void *context;
	bool in_segment;
	uint64_t events;
	uint64_t time_ns;		    /* of the last edge of a segment */
	uint64_t defined[FIELD_KIND_COUNT]; /* strings, frames and stacks, in this segment */
	uint64_t *totals;		    /* by field, of a FIELD_AMOUNT */
	GArray *depths;			    /* uint16_t, by stack */
	uint64_t unknown_columns;	    /* skipped, since a later version added them */
	const char *fault;		    /* what was invalid, after a failure */
};

void decoder_init(struct decoder *decoder, trace_event_fn *on_event, void *context);
void decoder_clear(struct decoder *decoder);

/* Returns false at the first invalid event; or, with no `fault`, past MAX_READER_MEMORY. */
[[nodiscard]] bool decoder_add(struct decoder *decoder, const void *message, size_t size,
			       bool ends_segment);
