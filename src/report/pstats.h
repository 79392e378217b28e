#pragma once

#include "report/results.h"

/* The chosen view, as Python's pstats module loads it. */
results_write_fn pstats_write;
