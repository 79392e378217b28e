/* The frames that gilscope adds to a stack, such as "[sleep]" or "[truncated]". */
#pragma once

#include "abi/states.h"

enum label {
	LABEL_NONE,
	/* The four states, in the order of enum thread_state. */
	LABEL_ON_CPU,
	LABEL_GIL_WAIT,
	LABEL_RUN_QUEUE,
	LABEL_SLEEP,
	/* For enum tag. */
	LABEL_GC,
	LABEL_STOP_THE_WORLD,
	LABEL_OBJECT_LOCK,
	LABEL_BLOCKED_HOLD,
	LABEL_PREEMPTED_HOLD,
	/* In place of a stack. */
	LABEL_LOST,
	LABEL_NOT_SAMPLED,
	LABEL_NO_FRAMES,
	LABEL_LEFT_OUT,
	LABEL_PAST_LIMIT,
	LABEL_GIL_FREE,
	LABEL_HOLDER_UNKNOWN,
	/* After a stack that was borrowed from another thread. */
	LABEL_POOLED,
	/* At the root of a stack whose outer frames are missing. */
	LABEL_TRUNCATED,
	LABEL_TORN,
	LABEL_NATIVE_TRUNCATED,
	LABEL_NATIVE_NO_TABLE,
	LABEL_NATIVE_TORN,
	/* In place of a Python frame whose name could not be read. */
	LABEL_UNKNOWN_CODE,
	LABEL_COUNT,
};

const char *label_text(enum label label);

/* LABEL_NONE for any other text. */
enum label label_named(const char *text);

static inline enum label state_label(enum thread_state state)
{
	return (enum label)(LABEL_ON_CPU + state);
}
