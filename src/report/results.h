/* What a run or a recording gave, as every writer of a file receives it. */
#pragma once

#include <stdio.h>

#include "model/profile.h"

struct diagnosis;
struct timeline_result;

struct results {
	const struct profile *profile; /* with its report and its stacks */
	enum view view;
	const struct diagnosis *diagnosis;	/* nullptr unless the format asks for it */
	const struct timeline_result *timeline; /* likewise */
	const char *const *apps;		/* the --app names, ending in nullptr; or nullptr */
};

/* Changes nothing but `out`, where write errors stay. Returns 0, or an errno that it has logged. */
typedef int results_write_fn(FILE *out, const struct results *results);
