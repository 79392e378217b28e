/* What the parts of live/ share. Each keeps the rest of its state to itself. */
#pragma once

#include "base/clock.h"
#include "capture/capture.h"
#include "live/emitter.h"
#include "live/options.h"
#include "live/registry.h"

struct tracer {
	struct session_options options;
	struct capture *capture;
	struct registry registry;
	struct stack_ids *stack_ids; /* nullptr unless stacks are captured */
	struct emitter *emitter;

	uint64_t start_ns;	     /* 0 until tracing begins */
	uint64_t end_ns;	     /* 0 until the last segment is cut */
	uint64_t holders_due_ns;     /* the earliest that the holders of locks are read again */
	bool command_is_held;	     /* a launched command has yet to be let go */
	uint64_t losses[LOSS_COUNT]; /* those that user space counts, since the start */

	/* What one part asks of the event loop. */
	uint64_t busy_until_ns; /* threads are coming or going, mostly without a wake-up */
	bool snapshot_wanted;
	bool rewalk_wanted; /* unwind tables have come in, which threads may have blocked without */
	int probe_error;    /* the first failure to attach --uprobes or --gc */
};

static inline unsigned tracer_process_count(const struct tracer *tracer)
{
	return tracer->registry.processes->len;
}

static inline struct traced_process *tracer_process(const struct tracer *tracer, unsigned index)
{
	return tracer->registry.processes->pdata[index];
}
