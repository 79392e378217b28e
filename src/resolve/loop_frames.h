/* Tells from a stack whether its thread is running a step of an event loop. */
#pragma once

#include "model/stacks.h"

enum loop_place {
	LOOP_OUTSIDE, /* an idle loop, or a worker of one */
	LOOP_IN_STEP,
	/*
	 * No frame is a loop's: a plain thread, or a greenlet, whose stack has no link to the hub.
	 */
	LOOP_UNMARKED,
};

enum loop_place loop_place_of(const struct stack_table *stacks, uint32_t stack);
