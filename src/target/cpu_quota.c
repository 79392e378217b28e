#include "target/cpu_quota.h"

#include <glib.h>
#include <string.h>

#include "abi/types.h"
#include "base/saturating.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* The number after `label` in a cgroup's file; 0 for "max", -1 and a file that is missing. */
static uint64_t read_number(const char *directory, const char *file, const char *label)
{
	g_autofree char *path = g_build_filename(directory, file, NULL);
	g_autofree char *text = NULL;
	const char *found =
		g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;
	int64_t number = found ? g_ascii_strtoll(found + strlen(label), NULL, 10) : 0;

	return MAX(number, 0);
}

/* Each version has only its own files, so one of the two terms is zero here and below. */
static unsigned read_millicpus(const char *directory)
{
	uint64_t quota_us = read_number(directory, "cpu.max", "") +
			    read_number(directory, "cpu.cfs_quota_us", "");
	uint64_t period_us = quota_us ? read_number(directory, "cpu.max", " ") +
						read_number(directory, "cpu.cfs_period_us", "")
				      : 0;

	return period_us ? CLAMP(quota_us * 1000 / period_us, 1, G_MAXUINT) : 0;
}

static uint64_t read_throttled_ns(const char *directory)
{
	return read_number(directory, "cpu.stat", "throttled_usec ") * NS_PER_US +
	       read_number(directory, "cpu.stat", "throttled_time ");
}

/* `cgroups` is /proc/PID/cgroup. A v1 hierarchy with the cpu controller overrides v2. */
static char *cpu_directory(const char *cgroups)
{
	g_auto(GStrv) lines = g_strsplit(cgroups, "\n", -1);
	char *directory = NULL;

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
		g_auto(GStrv) controllers = NULL;

		if (g_strv_length(fields) < 3)
			continue;
		controllers = g_strsplit(fields[1], ",", -1);
		if (g_strv_contains((const char *const *)controllers, "cpu") ||
		    (!*controllers && !directory)) {
			g_autofree char *path =
				g_build_filename(CGROUP_ROOT, fields[1], fields[2], NULL);

			g_free(directory);
			directory = g_canonicalize_filename(path, NULL);
		}
	}
	return directory;
}

void cpu_quota_update(struct cpu_quota *quota, int pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", pid);
	g_autofree char *cgroups = NULL, *directory = NULL, *tightest = NULL;

	if (!g_file_get_contents(path, &cgroups, NULL, NULL))
		return;
	quota->millicpus = 0;
	directory = cpu_directory(cgroups);
	while (directory && g_str_has_prefix(directory, CGROUP_ROOT)) {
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
