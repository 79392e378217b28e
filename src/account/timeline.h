/* Collects spans in bounded memory, by keeping only the longest as markers. */
#pragma once

#include "account/track.h"

#define TIMELINE_DEFAULT_BUDGET 150000

struct timeline_options {
	bool cpu_delta;
	uint64_t marker_budget; /* 0 for the default */
};

struct timeline;

struct timeline *timeline_new(const struct timeline_options *options);
void timeline_add(struct timeline *timeline, const struct span *span);
void timeline_free(struct timeline *timeline);

struct timeline_result {
	struct timeline_options options;
	struct track all;
	bool holds_complete; /* whether a thread had no GIL between two of its holds */
	char *left_out;	     /* a sentence on the spans that are not markers; nullptr if nothing */
};

/* The first call ends the adding. The timeline owns the result, which borrows from `profile`. */
const struct timeline_result *timeline_finish(struct timeline *timeline,
					      const struct profile *profile);
