/* A timeline in Firefox Profiler's processed format. */
#pragma once

#include <stdio.h>

#include "account/timeline.h"
#include "model/stacks.h"

/* Finishes the timeline, and adds labels to `stacks`. Write errors stay in the stream. */
int gecko_write(FILE *out, bool gzip, struct timeline *timeline, const struct report *report,
		struct stack_table *stacks);
