/* One view as a flame graph: a plain picture, which a script makes interactive in a browser. */
#pragma once

#include "report/results.h"

results_write_fn svg_write;
