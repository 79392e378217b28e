/* Collects spans in bounded memory and disk space, by keeping only the longest as markers. */
#pragma once

#include "account/track.h"

#define TIMELINE_DEFAULT_BUDGET 150000

struct timeline_options {
	bool uprobes;
	bool cpu_delta;
	uint64_t marker_budget;	     /* 0 for the default */
	const char *spool_directory; /* NULL for the directory of temporary files */
};

struct timeline;

int timeline_new(const struct timeline_options *options, struct timeline **timeline);
void timeline_add(struct timeline *timeline, const struct span *span);
void timeline_free(struct timeline *timeline);

struct timeline_result {
	struct timeline_options options;
	struct track all;
	bool holds_complete; /* whether a thread had no GIL between two of its holds */
	char *left_out;	     /* a sentence on what the budget cost; NULL if nothing */
};

/*
 * The first call ends the adding, and says on stderr what was left out. The timeline owns the
 * result.
 */
int timeline_finish(struct timeline *timeline, const struct report *report,
		    const struct timeline_result **result);
