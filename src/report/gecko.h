#pragma once

#include "report/results.h"

/* The timeline, in Firefox Profiler's processed format. */
results_write_fn gecko_write;
