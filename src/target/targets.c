#include "target/targets.h"

#include <errno.h>
#include <linux/magic.h>
#include <regex.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "target/access.h"
#include "target/tasks.h"

#define PF_KTHREAD 0x200000
#define MAX_MATCHES_LISTED 20
#define LISTED_CHARACTERS 100

/* The number on a line of /proc/PID/status, or -1. Names cannot forge a line: they are escaped. */
static long status_number(const char *status, const char *line_start)
{
	const char *line = strstr(status, line_start);

	return line ? strtol(line + strlen(line_start), nullptr, 10) : -1;
}

static char *read_proc(int pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	char *text = nullptr;

	return g_file_get_contents(path, &text, nullptr, nullptr) ? text : nullptr;
}

enum pid_kind {
	PID_PROCESS,
	PID_ABSENT,
	PID_THREAD,
	PID_KERNEL_THREAD,
	PID_ZOMBIE,
};

static enum pid_kind classify(int pid, long *process)
{
	g_autofree char *status = read_proc(pid, "status");
	long flags = tasks_stat_field(pid, STAT_FLAGS);

	if (!status || flags < 0)
		return PID_ABSENT;
	*process = status_number(status, "\nTgid:");
	if (*process != pid)
		return PID_THREAD;
	if (flags & PF_KTHREAD)
		return PID_KERNEL_THREAD;
	if (strstr(status, "\nState:\tZ") && status_number(status, "\nThreads:") == 1)
		return PID_ZOMBIE;
	return PID_PROCESS;
}

bool targets_is_process(int pid)
{
	return classify(pid, &(long){}) == PID_PROCESS;
}

bool targets_have_same_name(int pid, int other_pid)
{
	g_autofree char *name = read_proc(pid, "comm");
	g_autofree char *other_name = read_proc(other_pid, "comm");

	return name && !g_strcmp0(name, other_name);
}

static int check_pid(int pid)
{
	long process = 0;
	enum pid_kind kind = classify(pid, &process);

	if (kind == PID_ABSENT)
		return log_error(-ESRCH,
				 "no such process: %d. Find the pid with ps, run where gilscope "
				 "runs: pids differ inside a container",
				 pid);
	if (kind == PID_THREAD)
		return log_error(-EINVAL, "%d is a thread of process %ld: use -p %ld", pid, process,
				 process);
	if (kind == PID_KERNEL_THREAD)
		return log_error(-EINVAL, "%d is a kernel thread: give the pid of a user process",
				 pid);
	if (kind == PID_ZOMBIE)
		return log_error(-ESRCH,
				 "process %d has already exited: give the pid of a live one", pid);
	return 0;
}

/* As pgrep -f sees it: the arguments joined by spaces, or the name if there are none. */
static char *read_command_line(int pid)
{
	char *line = tasks_command_line(pid) ?: read_proc(pid, "comm");

	return line ? g_strchomp(line) : nullptr;
}

static bool is_self_or_ancestor(int pid)
{
	int ancestor = getpid();

	while (ancestor && ancestor != pid)
		ancestor = tasks_parent(ancestor);
	return ancestor;
}

/* Another gilscope, or the sudo or shell that runs one, has the pattern on its command line too. */
static bool runs_gilscope(int pid, const char *line)
{
	g_autofree char *program = g_strdup_printf("/proc/%d/exe", pid);
	const char *mention = strstr(line, program_invocation_short_name);
	struct stat theirs, ours;

	if (mention && strstr(mention, " --name"))
		return true;
	return !stat(program, &theirs) && !stat("/proc/self/exe", &ours) &&
	       theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

static void list_matches(const struct targets *targets, const GPtrArray *lines)
{
	log_status("--name matches %u process%s:", lines->len, lines->len == 1 ? "" : "es");
	for (unsigned i = 0; i < MIN(lines->len, MAX_MATCHES_LISTED); i++) {
		const char *whole = lines->pdata[i];
		g_autofree char *line = strlen(whole) <= LISTED_CHARACTERS
						? text_printable(whole)
						: text_command(whole, LISTED_CHARACTERS);

		log_status("  %7d %s", g_array_index(targets->pids, int, i), line);
	}
	if (lines->len > MAX_MATCHES_LISTED)
		log_status("  and %u more", lines->len - MAX_MATCHES_LISTED);
}

int targets_match_name(struct targets *targets)
{
	g_autoptr(GArray) all = tasks_list("/proc");
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	char complaint[128];
	regex_t pattern;
	int error = regcomp(&pattern, targets->name, REG_EXTENDED | REG_NOSUB);

	if (error) {
		regerror(error, &pattern, complaint, sizeof(complaint));
		return log_error(
			-EINVAL,
			"bad --name '%s': %s; give an extended regular expression, as to pgrep",
			targets->name, complaint);
	}
	targets->pids = g_array_new(FALSE, FALSE, sizeof(int));
	for (unsigned i = 0; i < all->len; i++) {
		int pid = g_array_index(all, int, i);
		g_autofree char *line = read_command_line(pid);

		if (line && !regexec(&pattern, line, 0, nullptr, 0) && targets_is_process(pid) &&
		    !is_self_or_ancestor(pid) && !runs_gilscope(pid, line)) {
			g_array_append_val(targets->pids, pid);
			g_ptr_array_add(lines, g_steal_pointer(&line));
		}
	}
	regfree(&pattern);
	if (!lines->len)
		return log_error(
			-ESRCH,
			"no command line matches '%s', apart from gilscope and its parents: look "
			"with `pgrep -af`, run where gilscope runs, or give -p PID",
			targets->name);
	list_matches(targets, lines);
	return 0;
}

GArray *targets_descendants(int pid)
{
	g_autoptr(GHashTable) children =
		g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)g_array_unref);
	g_autoptr(GArray) pids = tasks_list("/proc");
	GArray *found = g_array_new(FALSE, FALSE, sizeof(int));

	for (unsigned i = 0; i < pids->len; i++) {
		int child = g_array_index(pids, int, i);
		int parent = tasks_parent(child);
		GArray *siblings;

		if (child == getpid() || !parent)
			continue;
		siblings = g_hash_table_lookup(children, GINT_TO_POINTER(parent));
		if (!siblings) {
			siblings = g_array_new(FALSE, FALSE, sizeof(int));
			g_hash_table_insert(children, GINT_TO_POINTER(parent), siblings);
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
		g_autofree char *path = g_strconcat(roots[i], name, "/", nullptr);
		struct statfs filesystem;

		if (!statfs(path, &filesystem) && filesystem.f_type == CGROUP2_SUPER_MAGIC)
			return g_steal_pointer(&path);
	}
	return nullptr;
}

static int resolve_cgroup(const char *name, __u64 *id)
{
	g_autofree char *path = *name ? targets_cgroup_directory(name) : nullptr;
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

bool targets_include_pid(const struct targets *targets, int pid)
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
	g_autofree char *self = g_file_read_link("/proc/self", nullptr);
	struct stat namespace;
	int error = 0;

	if (!self || strtol(self, nullptr, 10) != getpid() || stat("/proc/self/ns/pid", &namespace))
		return log_error(-ENOENT,
				 "/proc does not show gilscope's own PID namespace: mount it "
				 "with `mount -t proc proc /proc`");
	settings->pid_namespace = (__u32)namespace.st_ino;
	settings->tracer_pid = (__u32)getpid();
	settings->follow = targets->follow || (targets->command && !targets->no_follow);
	settings->scope = targets->pids || targets->command ? SCOPE_PIDS : SCOPE_EVERYTHING;
	if (targets->cgroup) {
		settings->scope = SCOPE_CGROUP;
		return resolve_cgroup(targets->cgroup, &settings->cgroup_id);
	}
	/* A process that --name matched may have exited since, and that is no mistake. */
	for (unsigned i = 0; targets->pids && !targets->name && i < targets->pids->len && !error;
	     i++)
		error = check_pid(g_array_index(targets->pids, int, i));
	return error;
}
