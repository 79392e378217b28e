/* Checks what the user named, before anything is loaded. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "abi/events.h"

/* At most one of the first three is set. None means every process. */
struct targets {
	GArray *pids; /* int, from -p or --name; may be NULL */
	const char *cgroup;
	char **command;
	bool follow;	/* also the descendants of `pids` */
	bool no_follow; /* not even the descendants of `command` */
};

/* Fills in the settings that select the targets. Reports its own failures. */
int targets_resolve(const struct targets *targets, struct settings *settings);

/* Whether -p named this process. */
bool targets_name(const struct targets *targets, int pid);

/* Takes a directory, or a name as /proc/PID/cgroup gives it. Free the result; NULL if there is
 * none. */
char *targets_cgroup_directory(const char *name);

/* Why a process could not be read, with the remedy. The second reports it, and returns `error`. */
const char *targets_explain_unreadable(int pid, int error);
int targets_refuse_unreadable(int pid, int error);

/* The pids of a process's descendants, nearest first, which the caller frees. */
GArray *targets_descendants(int pid);
