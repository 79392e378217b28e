/* Emits the long steps of event loops. The kernel times them, and their frames confirm them here.
 */
#pragma once

#include "live/tracer.h"

/* The shortest step that the kernel is to report; 0 for none. */
uint64_t loop_events_threshold_ns(const struct session_options *options);

/* The rate of the timer that times computing steps, for a run that has no profile. */
unsigned loop_events_sample_hz(const struct session_options *options);

/* Takes in an EVENT_LOOP_STEP, or the open step of a thread's record. */
void loop_events_handle(struct tracer *tracer, const struct loop_step *step, bool ended);

/* Returns the tags of a sleep or a sample, with IN_LOOP_STEP settled. `thread` may be nullptr. */
uint32_t loop_events_tag(struct tracer *tracer, const struct traced_thread *thread,
			 uint64_t stack_id, enum activity activity, uint32_t tags);
