#pragma once

#include "report/results.h"

/* `thread;outer;...;inner MICROSECONDS`, a line for each stack of the chosen view. */
results_write_fn folded_write;
