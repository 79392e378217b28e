/* The report as one HTML file. It reads without scripts, but for its flame graphs. */
#pragma once

#include "report/results.h"

results_write_fn html_write;
