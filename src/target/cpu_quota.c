#include "target/cpu_quota.h"

#include <glib.h>
#include <string.h>

#include "abi/types.h"
#include "base/saturating.h"
#include "target/cgroup.h"

/* Each version has only its own files, so one of the two terms is zero here and below. */
static unsigned read_millicpus(const char *directory)
{
	uint64_t quota_us = cgroup_read_number(directory, "cpu.max", "") +
			    cgroup_read_number(directory, "cpu.cfs_quota_us", "");
	uint64_t period_us =
		quota_us ? cgroup_read_number(directory, "cpu.max", " ") +
				   cgroup_read_number(directory, "cpu.cfs_period_us", "")
			 : 0;

	return period_us ? CLAMP(quota_us * 1000 / period_us, 1, G_MAXUINT) : 0;
}

static uint64_t read_throttled_ns(const char *directory)
{
	return cgroup_read_number(directory, "cpu.stat", "throttled_usec ") * NS_PER_US +
	       cgroup_read_number(directory, "cpu.stat", "throttled_time ");
}

void cpu_quota_update(struct cpu_quota *quota, int pid)
{
	g_autofree char *directory = cgroup_directory(pid, "cpu"), *tightest = nullptr;

	if (!directory)
		return;
	quota->millicpus = 0;
	while (g_str_has_prefix(directory, CGROUP_ROOT)) {
		unsigned millicpus = read_millicpus(directory);

		if (millicpus && (!quota->millicpus || millicpus < quota->millicpus)) {
			quota->millicpus = millicpus;
			g_free(tightest);
			tightest = g_strdup(directory);
		}
		*strrchr(directory, '/') = '\0';
	}
	if (!g_strcmp0(tightest, quota->directory))
		return;
	g_free(quota->directory);
	quota->directory = g_steal_pointer(&tightest);
	cpu_quota_take_throttled_ns(quota);
}

void cpu_quota_clear(struct cpu_quota *quota)
{
	g_clear_pointer(&quota->directory, g_free);
}

uint64_t cpu_quota_take_throttled_ns(struct cpu_quota *quota)
{
	uint64_t before_ns = quota->throttled_ns;

	quota->throttled_ns = quota->directory ? read_throttled_ns(quota->directory) : 0;
	return sub_saturating(quota->throttled_ns, before_ns);
}
