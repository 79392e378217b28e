/* What every output must say about how its figures were taken. */
#pragma once

#include "model/report.h"

/* A sentence on which stops have sampled stacks; nullptr if every stop has its own. Free it. */
char *caveats_sampled_stops(const struct report *report);
