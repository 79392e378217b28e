/* The command after `--`: forked first, and held back until tracing has begun. */
#pragma once

#include <signal.h>

struct launch {
	int pid; /* 0 if there is no command */
	char **command;
	/*
	 * Set before launch_prepare() by `dump`, whose trigger is the terminal's SIGQUIT. The
	 * command starts with that ignored, and a signal that ends it waits for launch_forward().
	 */
	bool dump_at_signals;
	bool stdout_to_stderr; /* also set before */
	int gate_fd;
	bool failed; /* to start */
	bool signalled;
	bool exited;
	int status; /* as a shell gives it */
};

/* Both report their own failures. */
[[nodiscard]] int launch_prepare(struct launch *launch, char **command);
[[nodiscard]] int launch_release(struct launch *launch);

/* Returns whether the command has exited. */
bool launch_reap(struct launch *launch);

/* Takes each signal read from signals_open(). The command gets it once: see base/relay.h. */
void launch_forward(struct launch *launch, int signal, int code);

/* Waits for the command, or lets it go unstarted. `signal_fd` gets SIGCHLD. */
void launch_finish(struct launch *launch, int signal_fd);

/* gilscope's exit status. The command's failure comes before gilscope's own `error`. */
int launch_exit_status(const struct launch *launch, int error);
