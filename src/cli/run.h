/* The parts of a run that commands have in common. */
#pragma once

#include "live/session.h"

/* Waits until the deadline, and answers SIGQUIT meanwhile. Returns false if the run has ended. */
bool run_until(struct session *session, uint64_t deadline_ns);

/* Hands over a window every `interval_ns`, or only one at the end if that is 0. */
typedef int run_window_fn(const struct window *window, void *context);
int run_windows(struct session *session, uint64_t interval_ns, uint64_t count, run_window_fn *take,
		void *context);

/* Reports a failure to write to stdout. */
int run_flush(void);
