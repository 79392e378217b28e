/* The parts of a run that commands have in common. */
#pragma once

#include "live/session.h"

/* When a run of this length ends; never if it is 0. */
uint64_t run_end_ns(const struct session *session, uint64_t duration_ns);

/* Waits until the deadline, and answers SIGQUIT meanwhile. Returns false if the run has ended. */
bool run_until(struct session *session, uint64_t deadline_ns);

typedef int run_window_fn(const struct window *window, void *context);

/* Hands over at most `count` windows, one every `interval_ns`; if that is 0, one at the end. */
[[nodiscard]] int run_windows(struct session *session, uint64_t duration_ns, uint64_t interval_ns,
			      uint64_t count, run_window_fn *take, void *context);

/* Whether stdout's reader is so far behind that the event loop should print no more for now. */
bool run_output_is_full(void);
