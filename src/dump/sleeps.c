#include "dump/sleeps.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/sleep_reason.h"
#include "dump/sockets.h"

#define ANONYMOUS_PREFIX "anon_inode:"
#define NO_DESCRIPTOR (-1)

struct sleeper {
	int pid;
	int tid;
	const struct process *memory; /* nullptr if it cannot be read */
	const __u64 *arguments;
	struct sleep_sample *sleep;
};

static void describe_descriptor(const struct sleeper *sleeper, int fd)
{
	g_autofree char *link =
		g_strdup_printf("/proc/%d/task/%d/fd/%d", sleeper->pid, sleeper->tid, fd);
	g_autofree char *name = g_file_read_link(link, nullptr);
	struct sleep_sample *sleep = sleeper->sleep;
	char kind[8] = "";
	struct statx file;

	if (name && g_str_has_prefix(name, ANONYMOUS_PREFIX)) {
		g_strlcpy(kind, name + strlen(ANONYMOUS_PREFIX), sizeof(kind));
		sleep->reason = sleep_reason_of_anonymous(kind);
		return;
	}
	/* From the cache alone: the file may be on the very server that the thread is stuck on. */
	if (!name || statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file))
		return;
	sleep->reason = sleep_reason_of_mode(file.stx_mode);
	if (sleep->reason == SLEEP_NETWORK)
		sleep->socket = file.stx_ino;
	else if (name[0] == '/')
		sleep->resource = g_utf8_make_valid(name, -1);
}

/* The children of one thread, as int. */
static void list_children(const struct sleeper *sleeper, int tid, GArray *children)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/children", sleeper->pid, tid);

	tasks_read_ids(path, children);
}

/* `inner_pid` is in the target's namespace. Anything below 1 stands for an only child. */
static void describe_child(const struct sleeper *sleeper, int inner_pid)
{
	g_autoptr(GArray) children = g_array_new(FALSE, FALSE, sizeof(int));
	struct task_status status;
	bool nested;

	list_children(sleeper, sleeper->tid, children);
	if (sleeper->tid != sleeper->pid)
		list_children(sleeper, sleeper->pid, children);
	for (unsigned i = 0; i < children->len && !sleeper->sleep->resource; i++) {
		int child = g_array_index(children, int, i);

		if ((inner_pid < 1 ? children->len == 1
				   : tasks_inner_tid(AT_FDCWD, child, &nested) == inner_pid) &&
		    tasks_read(AT_FDCWD, child, &status))
			sleeper->sleep->resource = g_utf8_make_valid(status.comm, -1);
	}
}

/* select() is given the highest descriptor, plus 1. */
static int selected_descriptor(const struct sleeper *sleeper, unsigned bound)
{
	size_t size = (bound + NFDBITS - 1) / NFDBITS * sizeof(fd_mask);

	for (int argument = 1; argument <= 2; argument++) {
		fd_set set = {};

		if (bound > FD_SETSIZE ||
		    (sleeper->arguments[argument] &&
		     process_read(sleeper->memory, sleeper->arguments[argument], &set, size)))
			return NO_DESCRIPTOR;
		for (unsigned fd = 0; fd + 1 < bound; fd++)
			if (FD_ISSET(fd, &set))
				return NO_DESCRIPTOR;
	}
	return (int)bound - 1;
}

/* The descriptor of a poll or select that has only one. */
static int polled_descriptor(const struct sleeper *sleeper, struct sleep_rule rule)
{
	unsigned bound = sleep_descriptor_bound(rule, sleeper->arguments);
	struct pollfd polled;

	if (!bound)
		sleeper->sleep->reason = SLEEP_TIMER;
	if (!bound || !sleeper->memory)
		return NO_DESCRIPTOR;
	if (rule.subject == SUBJECT_FD_SETS)
		return selected_descriptor(sleeper, bound);
	if (bound > 1 ||
	    process_read(sleeper->memory, sleeper->arguments[0], &polled, sizeof(polled)))
		return NO_DESCRIPTOR;
	return polled.fd;
}

/* Returns whether it looked at a descriptor or at the target's memory. */
static bool describe_call(const struct sleeper *sleeper, struct sleep_rule rule)
{
	const __u64 *arguments = sleeper->arguments;
	bool polls = rule.subject == SUBJECT_POLLFDS || rule.subject == SUBJECT_FD_SETS;
	int fd = NO_DESCRIPTOR;

	if (rule.subject == SUBJECT_FD || rule.subject == SUBJECT_LOCKED_FD)
		fd = (int)arguments[0];
	else if (polls)
		fd = polled_descriptor(sleeper, rule);
	else if (rule.subject == SUBJECT_PID)
		describe_child(sleeper, (int)arguments[0]);
	else if (rule.subject == SUBJECT_ID)
		describe_child(sleeper, (idtype_t)arguments[0] == P_PID ? (int)arguments[1] : 0);
	if (fd >= 0)
		describe_descriptor(sleeper, fd);
	return polls || fd >= 0;
}

static bool is_in_same_call(int tasks, int tid, const struct task_status *before)
{
	struct task_status now;

	return tasks_read(tasks, tid, &now) && now.resumed == before->resumed &&
	       now.sp == before->sp &&
	       !memcmp(now.arguments, before->arguments, sizeof(now.arguments));
}

void sleeps_clear(void *sample)
{
	struct sleep_sample *sleep = &((struct thread_sample *)sample)->sleep;

	g_free(sleep->resource);
	*sleep = (struct sleep_sample){};
}

bool sleeps_read(struct thread_sample *sample, int tasks, int pid, int tid,
		 const struct process *memory)
{
	struct sleep_rule rule = sleep_rule_of(sample->status.resumed);
	struct sleeper sleeper = {pid, tid, memory, sample->status.arguments, &sample->sleep};
	bool moved;

	sleeps_clear(sample);
	sample->sleep.reason = rule.reason;
	moved = describe_call(&sleeper, rule) && !is_in_same_call(tasks, tid, &sample->status);
	if (moved)
		sleeps_clear(sample);
	if (moved || rule.reason == SLEEP_LOCK)
		sample->sleep.reason = rule.reason;
	return !moved;
}

static void describe_sleep(struct sockets *sockets, const struct thread_sample *sample,
			   struct dump_wait *wait)
{
	wait->reason = sample->sleep.reason;
	if (!wait->resource)
		wait->resource = g_strdup(sample->sleep.resource);
	if (wait->reason == SLEEP_LOCK)
		wait->endless = !sleep_is_timed(sleep_rule_of(sample->status.resumed),
						sample->status.arguments);
	else if (sample->sleep.socket)
		sockets_describe(sockets, sample->sleep.socket, wait);
}

void sleeps_describe(struct dump_process *process, const GArray *samples)
{
	struct sockets *sockets = sockets_new(process->pid);

	for (unsigned i = 0; i < samples->len; i++) {
		const struct thread_sample *sample =
			&g_array_index(samples, struct thread_sample, i);
		struct dump_thread *thread = dump_thread_at(process, i);

		if (thread->state == DUMP_STOPPED)
			thread->wait.reason = SLEEP_STOPPED;
		else if (thread->state == DUMP_GIL_WAIT)
			thread->wait.reason = SLEEP_LOCK;
		else if (thread->state == DUMP_RUNNING || thread->state == DUMP_EXITED)
			continue;
		else if (sample->sleep.reason)
			describe_sleep(sockets, sample, &thread->wait);
		else
			thread->wait.reason =
				thread->state == DUMP_UNINTERRUPTIBLE ? SLEEP_DISK : SLEEP_OTHER;
	}
	sockets_free(sockets);
}
