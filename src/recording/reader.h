/* Reads a recording, which is untrusted, from start to end. It never seeks, so a pipe will do. */
#pragma once

#include <stdio.h>

#include "model/events.h"

enum recording_status {
	RECORDING_WHOLE,
	RECORDING_CUT, /* its whole segments, if any, were read */
	RECORDING_UNREADABLE,
	RECORDING_FOREIGN,
	RECORDING_NEWER,
	RECORDING_DAMAGED,
	RECORDING_OVERSIZED,
};

struct recording_outcome {
	enum recording_status status;
	uint64_t segments;	  /* that were read whole */
	uint64_t unknown_columns; /* skipped, since a later version added them */
	uint64_t cut_bytes;	  /* RECORDING_CUT: after the last whole segment */
	int error;		  /* RECORDING_UNREADABLE: a negative errno */
	uint32_t version;	  /* RECORDING_NEWER */
	const char *fault;	  /* RECORDING_DAMAGED: what was invalid */
};

/*
 * Every event is valid for account_add(). Unless the status is RECORDING_WHOLE or RECORDING_CUT,
 * they may stop within a segment. Logs nothing.
 */
struct recording_outcome recording_read(FILE *in, trace_event_fn *on_event, void *context);
