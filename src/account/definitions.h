/* The strings, frames and stacks that the present segment of the event stream has numbered. */
#pragma once

#include "model/events.h"

struct definitions {
	GPtrArray *strings;
	GArray *frames; /* struct trace_frame */
	GArray *stacks; /* uint32_t: the same stack in the window's table */
};

void definitions_init(struct definitions *definitions);
void definitions_clear(struct definitions *definitions);

/* Starts the numbering afresh. */
void definitions_reset(struct definitions *definitions);

/* Takes in a TRACE_STRING, TRACE_FRAME or TRACE_STACK. */
void definitions_add(struct definitions *definitions, const struct trace_event *event,
		     struct stack_table *stacks);

/* nullptr for number 0. */
const char *definitions_string(const struct definitions *definitions, uint32_t number);
uint32_t definitions_stack(const struct definitions *definitions, uint32_t number);
