/* Takes a dump through /proc alone: nothing is loaded, and no target is paused. */
#pragma once

#include "live/session.h"
#include "model/dump.h"

/* Of processes that were not named, only the Python ones are listed. Reports its own failures. */
int dump_targets(const struct targets *targets, struct dump **dump);

/* Of the processes that a session is tracing now. */
struct dump *dump_session(struct session *session);
