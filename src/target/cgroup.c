#include "target/cgroup.h"

#include <glib.h>
#include <string.h>

uint64_t cgroup_read_number(const char *directory, const char *file, const char *label)
{
	g_autofree char *path = g_build_filename(directory, file, nullptr);
	g_autofree char *text = nullptr;
	const char *found =
		g_file_get_contents(path, &text, nullptr, nullptr) ? strstr(text, label) : nullptr;
	int64_t number = found ? g_ascii_strtoll(found + strlen(label), nullptr, 10) : 0;

	return MAX(number, 0);
}

char *cgroup_directory(int pid, const char *controller)
{
	g_autofree char *file = g_strdup_printf("/proc/%d/cgroup", pid), *cgroups = nullptr;
	g_auto(GStrv) lines = g_strsplit(
		g_file_get_contents(file, &cgroups, nullptr, nullptr) ? cgroups : "", "\n", -1);
	char *directory = nullptr;

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
		g_auto(GStrv) controllers = nullptr;

		if (g_strv_length(fields) < 3)
			continue;
		controllers = g_strsplit(fields[1], ",", -1);
		if (g_strv_contains((const char *const *)controllers, controller) ||
		    (!*controllers && !directory)) {
			g_autofree char *path =
				g_build_filename(CGROUP_ROOT, fields[1], fields[2], nullptr);

			g_free(directory);
			directory = g_canonicalize_filename(path, nullptr);
		}
	}
	return directory;
}

bool cgroup_is_frozen(int pid)
{
	g_autofree char *v1 = cgroup_directory(pid, "freezer"), *v2 = cgroup_directory(pid, "");

	return (v1 && (cgroup_read_number(v1, "freezer.self_freezing", "") ||
		       cgroup_read_number(v1, "freezer.parent_freezing", ""))) ||
	       (v2 && cgroup_read_number(v2, "cgroup.events", "frozen "));
}
