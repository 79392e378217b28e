/* What /proc says of threads and processes. Reading it never stops or wakes them. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define TASK_NO_SYSCALL (-1)

#define FUTEX_TIMEOUT_ARGUMENT 3

struct task_status {
	char comm[64]; /* untrusted bytes */
	char state;    /* the letter that ps shows */
	int syscall;   /* that it is blocked in, or TASK_NO_SYSCALL */
	int resumed;   /* the same, but for restart_syscall the call that its arguments fit */
	unsigned long long arguments[6];
	uint64_t sp; /* these two are 0 unless it is blocked */
	uint64_t ip;
	uint64_t futex; /* that it is waiting on, or 0 */
};

/* The numbers among a directory's entries, as int: pids for /proc, tids for /proc/PID/task. */
GArray *tasks_list(const char *directory);

/* Appends the numbers in a file such as cgroup.procs, as int. */
void tasks_read_ids(const char *path, GArray *ids);

/* Appends the pids in a cgroup directory and in those below it. */
void tasks_list_cgroup(const char *directory, GArray *pids);

/* As ps shows it, cut at 4 KiB and valid UTF-8. Free it. nullptr if it has none, or is gone. */
char *tasks_command_line(int pid);

/* Numbered as in proc(5). */
enum stat_field {
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
};

/* From /proc/PID/stat; -1 if the process is gone. */
long tasks_stat_field(int pid, enum stat_field field);

/* 0 if it is unknown. */
int tasks_parent(int pid);

/* `tasks` is an open /proc/PID/task, or AT_FDCWD for /proc. False if the thread is gone. */
bool tasks_read(int tasks, int tid, struct task_status *status);

/* How often the thread has blocked, or 0. It has not run if it is blocked and this is unchanged. */
uint64_t tasks_count_switches(int tasks, int tid);

/* The thread's id in its own PID namespace, or 0. `nested` tells whether that is not ours. */
int tasks_inner_tid(int tasks, int tid, bool *nested);
