/* Emits the long steps of event loops: the kernel times them, and their frames confirm them. */
#pragma once

#include "live/tracer.h"

/* Takes in an EVENT_LOOP_STEP, or the open step of a thread's record. */
void loop_events_handle(struct tracer *tracer, const struct loop_step *step, bool ended);

/* Returns the tags of a sleep or a sample, with IN_LOOP_STEP settled. `thread` may be nullptr. */
uint32_t loop_events_tag(struct tracer *tracer, const struct traced_thread *thread,
			 uint64_t stack_id, enum activity activity, uint32_t tags);
