/* One interval or instant that a timeline may draw. */
#pragma once

#include "model/span.h"

/* Those that divide a thread's time among them come first. */
enum marker_kind {
	MARKER_ON_CPU,
	MARKER_OFF_CPU,
	MARKER_GAP,
	MARKER_GIL_WAIT,
	MARKER_BLOCKER,
	MARKER_HOLD,
	MARKER_NO_GIL,
	MARKER_PYTHON_CODE,
	MARKER_NATIVE_CODE,
	MARKER_GC,
	MARKER_CREATED,
	MARKER_LOOP_STALL,
	MARKER_KIND_COUNT,
};

/* The state of time whose events were lost. */
#define STATE_UNKNOWN STATE_COUNT

struct marker_holder {
	uint64_t thread;
	uint64_t ns; /* how much of the wait it held the GIL for; 0 if the holder is unknown */
	uint32_t stack;
};

struct marker {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t thread;
	union {
		uint64_t state_ns[STATE_COUNT]; /* on the two CPU kinds */
		struct {
			uint64_t gil;
			struct marker_holder holder; /* of a wait */
		};
	};
	uint32_t stack;
	int32_t syscall;
	int32_t peer_tid;
	uint32_t peer_stack;
	uint16_t tags;
	uint8_t kind;	  /* enum marker_kind */
	uint8_t activity; /* enum activity */
	bool pinned;	  /* kept however short it is */
};

static inline uint64_t marker_length(const struct marker *marker)
{
	return marker->end_ns - marker->start_ns;
}

static inline bool marker_has_weight(const struct marker *marker)
{
	return marker->kind <= MARKER_GAP;
}

/* Whether its time in this state takes its stacks from samples. */
static inline bool marker_lacks_stack(const struct marker *marker, int state)
{
	return state == STATE_ON_CPU || (marker->tags & IN_SHORT_STOP && state != STATE_UNKNOWN);
}

/* What a marker that has weight adds to a state, which may be STATE_UNKNOWN. */
static inline uint64_t marker_weight(const struct marker *marker, int state)
{
	if (marker->kind == MARKER_GAP)
		return state == STATE_UNKNOWN ? marker_length(marker) : 0;
	return state == STATE_UNKNOWN ? 0 : marker->state_ns[state];
}
