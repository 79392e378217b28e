/* What a command asks of a session. */
#pragma once

#include <glib.h>

#include "abi/events.h"
#include "capture/capture.h"
#include "model/events.h"
#include "model/stall.h"
#include "target/targets.h"

/* Off the beat of timers that run at 100 Hz. */
#define DEFAULT_SAMPLE_HZ 99

/* With a profile, the stacks that start threads with a life under this long are counted. */
#define SHORT_LIFE_NS (100 * NS_PER_MS)

struct session_options {
	struct targets targets;

	unsigned histograms;	    /* a bit for each enum histogram_kind */
	uint64_t histogram_unit_ns; /* 0 for microseconds */
	bool per_thread_histograms;
	bool include_idle;
	bool histograms_only; /* the output has no figures of single threads */
	bool sleep_reasons;   /* count sleep by reason, which a profile does anyway */
	bool uprobes;

	unsigned sample_hz; /* 0 for no profile */
	enum native_frames native_frames;
	bool kernel_frames;
	bool exact;		 /* walk the stack of every stop, whatever that costs */
	unsigned unwalked_stops; /* enum stop_kind bits, for time whose stack nobody reads */

	enum spans timeline; /* spans need a profile; `on_span` implies SPANS_ALL */
	bool gc_spans;
	uint64_t stall_ns; /* emit stalls at least this long; 0 for none */

	/* Each may be nullptr. The stacks of spans and stalls are in session_window_stacks(). */
	void (*on_span)(void *context, const struct span *span);
	void (*on_stall)(void *context, const struct stall_report *stall);
	void *context;
	trace_event_fn *on_event; /* sees the whole event stream */
	void *event_context;
	uint64_t segment_ns; /* the longest that a segment lasts; 0 for the default */
	bool fine_history;   /* the default starts short, and grows with the run */
};

/* Whether the kernel is to keep each thread's totals of the four states, and watch the GIL. */
bool session_options_need_states(const struct session_options *options);

/* What to load. The caller adds the targets and the callback. */
struct capture_options session_options_capture(const struct session_options *options);
