/* Checks what the user named, before anything is loaded. */
#pragma once

#include <glib.h>

#include "abi/events.h"

/* At most one of the first three is set. None means every process. */
struct targets {
	GArray *pids; /* int, from -p or --name; may be nullptr */
	const char *cgroup;
	char **command;
	bool follow;		       /* also the descendants of `pids` */
	bool no_follow;		       /* not even the descendants of `command` */
	bool command_stdout_to_stderr; /* keeps gilscope's stdout for its own output */
	const char *name;	       /* the pattern that chose `pids`, if one did */
};

/* Fills in the settings that select the targets. Reports its own failures. */
[[nodiscard]] int targets_resolve(const struct targets *targets, struct settings *settings);

/* Fills in `pids` from `name`, and lists them. Reports failures: -EINVAL for a bad pattern. */
[[nodiscard]] int targets_match_name(struct targets *targets);

/* Whether `pid` is a live user process, rather than a thread, a zombie or a kernel thread. */
bool targets_is_process(int pid);
bool targets_have_same_name(int pid, int other_pid);

/* Whether -p or --name chose this process. */
bool targets_include_pid(const struct targets *targets, int pid);

/* Takes a directory, or a name from /proc/PID/cgroup. Free the result; nullptr if none exists. */
char *targets_cgroup_directory(const char *name);

/* Why a process could not be read, with the remedy. The second reports it, and returns `error`. */
const char *targets_explain_unreadable(int pid, int error);
int targets_refuse_unreadable(int pid, int error);

/* The pids of a process's descendants, nearest first, which the caller frees. */
GArray *targets_descendants(int pid);
