/* One run of the tracer: every command gets its data from here. */
#pragma once

#include "account/account.h"
#include "base/clock.h"
#include "live/options.h"

struct session;

/*
 * Prints the "Tracing" line once the probes are live. Reports its own failures, after which too
 * session_finish() must be called.
 */
[[nodiscard]] int session_start(const struct session_options *options, struct session **session);

/* Takes every probe away, ahead of slow work on the last window. */
void session_detach(struct session *session);

/* Detaches, waits for a launched command, and returns the exit status: 1 if `error` is set. */
int session_finish(struct session *session, int error);

/* This, deadlines and the times in reports are those of clock_kernel_ns(). */
uint64_t session_start_ns(const struct session *session);

enum session_wake {
	SESSION_DEADLINE,
	SESSION_INPUT,	    /* `input_fd` is readable, or a signal with a handler came */
	SESSION_DUMP_ASKED, /* SIGQUIT */
	SESSION_ENDED,	    /* by a signal or a failure, or because the targets are gone */
};

/* Keeps up with the targets until something happens. `input_fd` may be -1. */
enum session_wake session_wait(struct session *session, uint64_t deadline_ns, int input_fd);

/* Takes all that happened since the last window. None can follow the `last`. Reports failures. */
[[nodiscard]] int session_take(struct session *session, bool last, struct window *window);

/* The stacks that the next window will own. */
const struct stack_table *session_window_stacks(const struct session *session);

/*
 * The stacks of the next two functions, whose ids hold until the session next waits or is taken
 * from. nullptr unless the options ask for a profile or for stalls.
 */
const struct stack_table *session_stacks(const struct session *session);

/* A live thread's Python stack now, without pausing it. Needs session_stacks(). */
uint32_t session_thread_stack(struct session *session, uint64_t thread_key);

/* The pids of the live traced processes, which the caller frees. */
GArray *session_pids(struct session *session);
const struct targets *session_targets(const struct session *session);

/* How many threads that lived under SHORT_LIFE_NS each stack has started. Free the table. */
GHashTable *session_short_lived_creators(const struct session *session);

struct session_progress {
	uint64_t stacks;
	uint64_t losses;
};

struct session_progress session_progress(const struct session *session);
