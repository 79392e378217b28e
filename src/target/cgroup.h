/* The files of a process's cgroups, v1 or v2. */
#pragma once

#include <stdint.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

/* In the v1 hierarchy with this controller, or else in v2; nullptr if neither. Free it. */
char *cgroup_directory(int pid, const char *controller);

/* The number after `label` in a cgroup's file; 0 for "max", -1 and a file that is missing. */
uint64_t cgroup_read_number(const char *directory, const char *file, const char *label);

/* As by `docker pause`. The states of the threads do not show it. */
bool cgroup_is_frozen(int pid);
