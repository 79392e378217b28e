/* The CPU quota that a process's cgroups, v1 or v2, put on it. */
#pragma once

#include <stdint.h>

/* Starts zeroed. */
struct cpu_quota {
	unsigned millicpus;    /* the tightest quota, in thousandths of a CPU; 0 if there is none */
	char *directory;       /* of the cgroup that sets it */
	uint64_t throttled_ns; /* that cgroup's total when last read */
};

/* Leaves `quota` as it is if the process has gone. */
void cpu_quota_update(struct cpu_quota *quota, int pid);
void cpu_quota_clear(struct cpu_quota *quota);

/* How long the quota has held its cgroup back since it was found, or since the last call. */
uint64_t cpu_quota_take_throttled_ns(struct cpu_quota *quota);
