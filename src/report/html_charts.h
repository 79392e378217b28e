/* The charts of the HTML report. */
#pragma once

#include <stdio.h>

#include "analysis/flame_owners.h"

/* The states over time, of all processes and of each of the busiest. */
void html_charts_write_history(FILE *out, const struct report *report,
			       const struct flame_owners *owners);

void html_charts_write_histograms(FILE *out, const struct report *report);
