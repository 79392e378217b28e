/* Checks what the user named, before anything is loaded. */
#pragma once

#include "live/options.h"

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
