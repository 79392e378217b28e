/* All that `why` and `report` do with a finished profile: the verdict, the files and --fail-on. */
#pragma once

#include "analysis/fail_on.h"
#include "cli/outputs.h"

struct verdict {
	bool json;
	bool silent; /* only the files are wanted */
	struct fail_on fail_on;
	bool failed;
	bool unjudged; /* --fail-on was given, and finding nothing proves nothing */
	struct outputs outputs;
};

/* Parses --json, --fail-on and the options of files, as a child whose input is a struct verdict. */
extern const struct argp_child verdict_argp_children[];

/* Reports its own failures. */
[[nodiscard]] int verdict_give(struct verdict *verdict, const struct profile *profile);

/* The exit status, given that of the run itself, which wins if it is a failure. */
int verdict_status(const struct verdict *verdict, int status);
