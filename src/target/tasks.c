#include "target/tasks.h"

#include <fcntl.h>
#include <fts.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MIN_ADDRESS 4096
#define MAX_COMMAND_LINE_BYTES 4096

static void append_id(GArray *ids, const char *text)
{
	int id = (int)strtol(text, nullptr, 10);

	if (id > 0)
		g_array_append_val(ids, id);
}

GArray *tasks_list(const char *directory)
{
	g_autoptr(GDir) entries = g_dir_open(directory, 0, nullptr);
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(int));
	const char *name;

	while (entries && (name = g_dir_read_name(entries)))
		append_id(ids, name);
	return ids;
}

void tasks_read_ids(const char *path, GArray *ids)
{
	g_autofree char *text = nullptr;

	g_file_get_contents(path, &text, nullptr, nullptr);
	for (char *rest = text; rest;)
		append_id(ids, strsep(&rest, " \n"));
}

void tasks_list_cgroup(const char *directory, GArray *pids)
{
	FTS *tree = fts_open((char *[]){(char *)directory, nullptr},
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, nullptr);
	const FTSENT *entry;

	while (tree && (entry = fts_read(tree)))
		if (!strcmp(entry->fts_name, "cgroup.procs"))
			tasks_read_ids(entry->fts_path, pids);
	if (tree)
		fts_close(tree);
}

/* `tasks` is a directory of ids, or AT_FDCWD for /proc. */
static int open_entry(int tasks, int tid, const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "%s%d/%s", tasks == AT_FDCWD ? "/proc/" : "", tid, name);
	return openat(tasks, path, O_RDONLY | O_CLOEXEC);
}

/* Three system calls, where a dump makes thousands of these reads. Returns the length, or 0. */
static size_t read_start(int tasks, int tid, const char *name, char *text, size_t size)
{
	int fd = open_entry(tasks, tid, name);
	ssize_t count = fd < 0 ? 0 : read(fd, text, size - 1);

	if (fd >= 0)
		close(fd);
	text[MAX(count, 0)] = '\0';
	return MAX(count, 0);
}

char *tasks_command_line(int pid)
{
	char text[MAX_COMMAND_LINE_BYTES + 1];
	size_t size = read_start(AT_FDCWD, pid, "cmdline", text, sizeof(text));

	for (size_t i = 0; i < size; i++)
		if (!text[i])
			text[i] = ' ';
	return *g_strchomp(text) ? g_utf8_make_valid(text, -1) : nullptr;
}

/* The line is "PID (COMM) STATE ...", and COMM may hold spaces and parentheses. */
long tasks_stat_field(int pid, enum stat_field field)
{
	char text[256];
	const char *at = read_start(AT_FDCWD, pid, "stat", text, sizeof(text)) ? strrchr(text, ')')
									       : nullptr;

	for (unsigned passed = 2; at && passed < field; passed++)
		at = strchr(at + 1, ' ');
	return at ? strtol(at, nullptr, 10) : -1;
}

int tasks_parent(int pid)
{
	long parent = tasks_stat_field(pid, STAT_PARENT);

	return (int)MAX(parent, 0);
}

/*
 * After a stop, a timed futex wait, poll or sleep resumes as restart_syscall. The original
 * arguments are still in the registers: (address, operation), (array, count) or (clock, flags).
 */
static int guess_restarted(const unsigned long long *arguments)
{
	uint64_t operation = arguments[1] & ~(uint64_t)FUTEX_CLOCK_REALTIME;

	if (arguments[0] < MIN_ADDRESS || !arguments[1] || arguments[1] > INT_MAX)
		return SYS_clock_nanosleep;
	if (operation == FUTEX_WAIT_PRIVATE || operation == FUTEX_WAIT_BITSET_PRIVATE)
		return SYS_futex;
	return SYS_ppoll;
}

/* "running", or the number, six arguments, sp and ip. Outside a call it is -1, sp and ip. */
static void read_syscall(int tasks, int tid, struct task_status *status)
{
	char text[256], *rest;
	uint64_t command;

	if (!read_start(tasks, tid, "syscall", text, sizeof(text)))
		return;
	if (text[0] == 'r') {
		status->state = 'R';
		return;
	}
	status->syscall = (int)strtol(text, &rest, 10);
	for (size_t i = 0; status->syscall >= 0 && i < G_N_ELEMENTS(status->arguments); i++)
		status->arguments[i] = strtoull(rest, &rest, 16);
	status->sp = strtoull(rest, &rest, 16);
	status->ip = strtoull(rest, nullptr, 16);
	status->resumed = status->syscall == SYS_restart_syscall
				  ? guess_restarted(status->arguments)
				  : status->syscall;
	command = status->arguments[1] & (uint32_t)FUTEX_CMD_MASK;
	if (status->resumed == SYS_futex &&
	    (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI))
		status->futex = status->arguments[0];
}

bool tasks_read(int tasks, int tid, struct task_status *status)
{
	char text[128], *name, *name_end;

	if (!read_start(tasks, tid, "stat", text, sizeof(text)))
		return false;
	name = strchr(text, '(');
	name_end = strrchr(text, ')');
	if (!name || !name_end || !name_end[1])
		return false;
	*name_end = '\0';
	*status = (struct task_status){
		.state = name_end[2], .syscall = TASK_NO_SYSCALL, .resumed = TASK_NO_SYSCALL};
	g_strlcpy(status->comm, name + 1, sizeof(status->comm));
	if (!strchr("RZX", status->state))
		read_syscall(tasks, tid, status);
	return true;
}

/* The rest of the line of the status file that starts with `key`, or nullptr. Free it. */
static char *read_status(int tasks, int tid, const char *key)
{
	int fd = open_entry(tasks, tid, "status");
	FILE *file = fd < 0 ? nullptr : fdopen(fd, "r");
	g_autofree char *line = nullptr;
	char *value = nullptr;
	size_t capacity = 0;

	while (file && !value && getline(&line, &capacity, file) > 0)
		if (g_str_has_prefix(line, key))
			value = g_strdup(line + strlen(key));
	if (file)
		fclose(file);
	else if (fd >= 0)
		close(fd);
	return value;
}

/* A thread that ran and is blocked again has given up a CPU, so preemptions need no counting. */
uint64_t tasks_count_switches(int tasks, int tid)
{
	g_autofree char *count = read_status(tasks, tid, "voluntary_ctxt_switches:");

	return count ? strtoull(count, nullptr, 10) : 0;
}

int tasks_inner_tid(int tasks, int tid, bool *nested)
{
	g_autofree char *ids = read_status(tasks, tid, "NSpid:");
	const char *last = ids ? strrchr(ids, '\t') : nullptr;

	if (!last)
		return 0;
	*nested = last != ids;
	return (int)strtol(last, nullptr, 10);
}
