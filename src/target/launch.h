/* The command after `--`: forked first, and held back until tracing has begun. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct launch {
	int pid; /* 0 if there is no command */
	char **command;
	int gate_fd;
	bool failed; /* to start */
	bool signalled;
	bool exited;
	int status; /* as a shell gives it */
};

/* Both report their own failures. */
int launch_prepare(struct launch *launch, char **command);
int launch_release(struct launch *launch);

/* Returns whether the command has exited. */
bool launch_reap(struct launch *launch);

/* Passes on a signal that was meant for the run as a whole, unless the terminal already did. */
void launch_forward(struct launch *launch, int signal, int code);

/* Waits for the command, or lets it go unstarted. `signal_fd` gets SIGCHLD. */
void launch_finish(struct launch *launch, int signal_fd);
