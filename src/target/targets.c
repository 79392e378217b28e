#include "target/targets.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/log.h"
#include "target/access.h"
#include "target/tasks.h"

#define PF_KTHREAD 0x200000

/* The number on a line of /proc/PID/status, or -1. Names cannot forge a line: they are escaped. */
static long status_number(const char *status, const char *line_start)
{
	const char *line = strstr(status, line_start);

	return line ? strtol(line + strlen(line_start), NULL, 10) : -1;
}

static char *read_proc(int pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

struct process_stat {
	int parent;
	unsigned long flags;
};

static bool read_stat(int pid, struct process_stat *stat)
{
	g_autofree char *text = read_proc(pid, "stat");
	const char *name_end = text ? strrchr(text, ')') : NULL;
	g_auto(GStrv) fields = name_end ? g_strsplit(name_end, " ", 9) : NULL;

	if (!fields || g_strv_length(fields) < 9)
		return false;
	stat->parent = (int)strtol(fields[2], NULL, 10);
	stat->flags = strtoul(fields[7], NULL, 10);
	return true;
}

static int check_pid(int pid)
{
	g_autofree char *status = read_proc(pid, "status");
	struct process_stat stat;
	long process;

	if (!status || !read_stat(pid, &stat))
		return log_error(-ESRCH,
				 "no such process: %d. Find the pid with ps, run where gilscope "
				 "runs: pids differ inside a container",
				 pid);
	process = status_number(status, "\nTgid:");
	if (process != pid)
		return log_error(-EINVAL, "%d is a thread of process %ld: use -p %ld", pid, process,
				 process);
	if (stat.flags & PF_KTHREAD)
		return log_error(-EINVAL, "%d is a kernel thread: give the pid of a user process",
				 pid);
	if (strstr(status, "\nState:\tZ") && status_number(status, "\nThreads:") == 1)
		return log_error(-ESRCH,
				 "process %d has already exited: give the pid of a live one", pid);
	return 0;
}

GArray *targets_descendants(int pid)
{
	g_autoptr(GHashTable) children =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	g_autoptr(GArray) pids = tasks_list("/proc");
	GArray *found = g_array_new(FALSE, FALSE, sizeof(int));

	for (unsigned i = 0; i < pids->len; i++) {
		int child = g_array_index(pids, int, i);
		struct process_stat stat;
		GArray *siblings;

		if (child == getpid() || !read_stat(child, &stat))
			continue;
		siblings = g_hash_table_lookup(children, GINT_TO_POINTER(stat.parent));
		if (!siblings) {
			siblings = g_array_new(FALSE, FALSE, sizeof(int));
			g_hash_table_insert(children, GINT_TO_POINTER(stat.parent), siblings);
		}
		g_array_append_val(siblings, child);
	}
	for (unsigned next = 0;; pid = g_array_index(found, int, next++)) {
		const GArray *siblings = g_hash_table_lookup(children, GINT_TO_POINTER(pid));

		if (siblings)
			g_array_append_vals(found, siblings->data, siblings->len);
		g_hash_table_remove(children, GINT_TO_POINTER(pid));
		if (next == found->len)
			return found;
	}
}

char *targets_cgroup_directory(const char *name)
{
	static const char *const roots[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"};

	for (size_t i = 0; i < G_N_ELEMENTS(roots); i++) {
		g_autofree char *path = g_strconcat(roots[i], name, "/", NULL);
		struct statfs filesystem;

		if (!statfs(path, &filesystem) && filesystem.f_type == CGROUP2_SUPER_MAGIC)
			return g_steal_pointer(&path);
	}
	return NULL;
}

static int resolve_cgroup(const char *name, __u64 *id)
{
	g_autofree char *path = *name ? targets_cgroup_directory(name) : NULL;
	struct stat directory;

	if (path && !stat(path, &directory)) {
		*id = directory.st_ino;
		return 0;
	}
	return log_error(-ENOENT,
			 "%s is not a cgroup v2 directory: give one under /sys/fs/cgroup, "
			 "such as the path after 0:: in /proc/PID/cgroup",
			 name);
}

bool targets_name(const struct targets *targets, int pid)
{
	for (unsigned i = 0; targets->pids && i < targets->pids->len; i++)
		if (g_array_index(targets->pids, int, i) == pid)
			return true;
	return false;
}

const char *targets_explain_unreadable(int pid, int error)
{
	if (error == -EACCES || error == -EPERM)
		return access_explain(pid, error);
	return error == -EMFILE ? "too many files are open: raise the hard limit with ulimit -n"
				: g_strerror(-error);
}

int targets_refuse_unreadable(int pid, int error)
{
	return log_error(error, "cannot read process %d, %s", pid,
			 targets_explain_unreadable(pid, error));
}

int targets_resolve(const struct targets *targets, struct settings *settings)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);
	struct stat namespace;
	int error = 0;

	if (!self || strtol(self, NULL, 10) != getpid() || stat("/proc/self/ns/pid", &namespace))
		return log_error(-ENOENT,
				 "/proc does not show gilscope's own PID namespace: mount it "
				 "with `mount -t proc proc /proc`");
	settings->pid_namespace = (__u32) namespace.st_ino;
	settings->tracer_pid = (__u32)getpid();
	settings->follow = targets->follow || (targets->command && !targets->no_follow);
	settings->scope = targets->pids || targets->command ? SCOPE_PIDS : SCOPE_EVERYTHING;
	if (targets->cgroup) {
		settings->scope = SCOPE_CGROUP;
		return resolve_cgroup(targets->cgroup, &settings->cgroup_id);
	}
	for (unsigned i = 0; targets->pids && i < targets->pids->len && !error; i++)
		error = check_pid(g_array_index(targets->pids, int, i));
	return error;
}
