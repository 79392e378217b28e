/* What a command asks of a session. */
#pragma once

#include <glib.h>

#include "abi/events.h"
#include "model/span.h"
#include "model/stall.h"
#include "target/targets.h"

/* Off the beat of timers that run at 100 Hz. */
#define DEFAULT_SAMPLE_HZ 99

struct session_options {
	struct targets targets;

	unsigned histograms;	    /* a bit for each enum histogram_kind */
	uint64_t histogram_unit_ns; /* 0 for microseconds */
	bool per_thread_histograms;
	bool include_idle;
	bool histograms_only; /* nobody reads the threads' states */
	bool uprobes;

	unsigned sample_hz; /* 0 for no profile */
	enum native_frames native_frames;
	bool kernel_frames;
	unsigned unwalked_stops; /* enum stop_kind bits, for time whose stack nobody reads */

	/* Spans need a profile, and stalls exclude one. Their stacks are in session_stacks(). */
	void (*on_span)(void *context, const struct span *span);
	bool gc_spans;
	void (*on_stall)(void *context, const struct stall_report *stall);
	uint64_t stall_ns;
	void *context;
};
