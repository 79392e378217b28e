/* The parts of a run that commands have in common. */
#pragma once

#include "live/session.h"

/* Waits until the deadline, and answers SIGQUIT meanwhile. Returns false if the run has ended. */
bool run_until(struct session *session, uint64_t deadline_ns);

/* Hands over a window every `interval_ns`, or only one at the end if that is 0. */
typedef int run_window_fn(const struct window *window, void *context);
int run_windows(struct session *session, uint64_t interval_ns, uint64_t count, run_window_fn *take,
		void *context);

/* The same, but for no longer than `duration_ns`, unless that is 0. */
int run_windows_for(struct session *session, uint64_t duration_ns, uint64_t interval_ns,
		    uint64_t count, run_window_fn *take, void *context);

/* Whether stdout's reader is so far behind that the event loop should print no more for now. */
bool run_output_is_full(void);

/* Reports a failure to write to stdout. Does not wait for a slow reader. */
int run_flush(void);
