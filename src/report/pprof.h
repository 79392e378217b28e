#pragma once

#include "report/results.h"

/* Gzipped, with a sample type for each view. The chosen view is the default. */
results_write_fn pprof_write;
