/* The top of the HTML report: the verdict, the findings, and where the time went. */
#pragma once

#include <stdio.h>

#include "analysis/diagnosis.h"
#include "analysis/flame_owners.h"

/* Each adds to `set` the graphs that it links to. */
void html_verdict_write(FILE *out, const struct diagnosis *diagnosis,
			const struct flame_owners *owners, GPtrArray *set);
void html_verdict_write_time(FILE *out, const struct diagnosis *diagnosis,
			     const struct flame_owners *owners, GPtrArray *set);
