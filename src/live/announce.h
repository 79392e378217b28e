/* Says what was found once the probes are live, or why tracing is of no use. */
#pragma once

#include "live/tracer.h"

/* `command_pid` is that of a launched command, or 0. Reports its own failures. */
[[nodiscard]] int announce_tracing(const struct tracer *tracer, struct python_finder *finder,
				   int command_pid);
