/* Takes a dump through /proc alone: nothing is loaded, and no target is paused. */
#pragma once

#include "model/dump.h"
#include "target/targets.h"

/* Of processes that were not named, only the Python ones are listed. Reports its own failures. */
[[nodiscard]] int dump_targets(const struct targets *targets, bool native, struct dump **dump);

/* Dumps the processes that `targets` have come to include. A launched command is the first. */
struct dump *dump_pids(const GArray *pids, const struct targets *targets);
