/* A stack as a list of frames, innermost first, and the threads that share it. */
#pragma once

#include <stdio.h>

#include "model/stacks.h"
#include "report/json.h"

/* One indented line a frame, with direct recursion folded. Past `max_lines` it counts the rest. */
void stack_list_write(FILE *out, const struct stack_table *stacks, uint32_t stack, int indent,
		      unsigned max_lines);
void stack_list_put(struct json *json, const char *key, const struct stack_table *stacks,
		    uint32_t stack);

/* "name (tid)", printable. */
void stack_list_write_thread(FILE *out, const char *name, int tid);
