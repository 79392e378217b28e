/* A thread takes the signals, so that a launched command gets them however busy gilscope is. */
#pragma once

/*
 * Returns a descriptor that yields a struct signalfd_siginfo for each SIGINT, SIGTERM, SIGHUP,
 * SIGQUIT and SIGCHLD. From here on, a closed pipe is an error from write(), and stdout and stderr
 * are queued (base/streams.h). Call it once, after any launch_prepare() and before any thread is
 * started. Reports its own failure.
 */
int signals_open(void);

/* Leaves it to the descriptor's reader to relay the signals that end a run. */
void signals_defer_relay(void);

/* Before signals_open(): SIGUSR1 is for gilscope, and not for a launched command. */
void signals_claim_usr1(void);

/* Whether a claimed SIGUSR1 has come since the last call. */
bool signals_got_usr1(void);
