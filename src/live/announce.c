#include "live/announce.h"

#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "capture/uprobes.h"
#include "python/search.h"
#include "target/targets.h"

#define PROCESSES_NAMED 3

/* A dying process has no mappings (-EAGAIN), and a dead one's watch has been cleared. */
static bool was_gone_when_read(const struct traced_process *process)
{
	return !process->live_threads || process->watch.error == -ESRCH ||
	       process->watch.error == -EAGAIN;
}

static void describe_process(GString *line, const struct traced_process *process)
{
	g_autofree char *comm = registry_process_name(process);
	const char *version = process->python_version;

	g_string_append_printf(line, "pid %d (%s): ", process->pid, comm);
	if (watch_is_unreadable(&process->watch))
		g_string_append(line, "unreadable");
	else if (process->gil == GIL_NOT_PYTHON && was_gone_when_read(process))
		g_string_append(line, "exited before it was read");
	else if (process->gil == GIL_NOT_PYTHON)
		g_string_append(line, "not Python, so no GIL figures");
	else if (process->gil == GIL_UNSUPPORTED)
		g_string_append_printf(line,
				       "Python %s is unsupported, so no GIL figures (use 3.8 to "
				       "3.15, or a newer gilscope)",
				       version);
	else if (process->gil == GIL_DISABLED)
		g_string_append_printf(line, "Python %s, GIL disabled", version);
	else
		g_string_append_printf(line, "Python %s, GIL source %s", version,
				       process->gil == GIL_UPROBES ? "uprobes" : "scheduler");
}

static void describe_many(GString *line, const struct tracer *tracer)
{
	g_autoptr(GPtrArray) versions = g_ptr_array_new();
	unsigned count = tracer_process_count(tracer), pythons = 0;

	for (unsigned i = 0; i < count; i++) {
		char *version = tracer_process(tracer, i)->python_version;

		pythons += version != nullptr;
		if (version &&
		    !g_ptr_array_find_with_equal_func(versions, version, g_str_equal, nullptr))
			g_ptr_array_add(versions, version);
	}
	g_string_append_printf(line, "%u process%s, %u of them Python", count,
			       count == 1 ? "" : "es", pythons);
	for (unsigned i = 0; i < versions->len; i++)
		g_string_append_printf(line, "%s%s", i ? ", " : " ", (char *)versions->pdata[i]);
}

/* Users often give the pid of a start-up script, whose child is the Python that they want. */
static void point_to_python_child(struct python_finder *finder, int pid)
{
	struct python *python = nullptr;
	int child = search_descendants(finder, pid, &python);

	if (child)
		log_status("Process %d is not Python, but its child %d is Python %s: use -p %d, or "
			   "add -f to follow children.",
			   pid, child, python_version(python), child);
	python_unref(python);
}

/* An unreadable process is an error only if the user named it; others get this warning. */
static void warn_of_unreadable(const struct tracer *tracer)
{
	const struct traced_process *first = nullptr;
	unsigned count = 0;

	for (unsigned i = tracer_process_count(tracer); i-- > 0;) {
		if (watch_is_unreadable(&tracer_process(tracer, i)->watch)) {
			first = tracer_process(tracer, i);
			count++;
		}
	}
	if (first)
		log_status("No GIL figures for %u unreadable process%s. For pid %d, %s.", count,
			   count == 1 ? "" : "es", first->pid,
			   targets_explain_unreadable(first->pid, first->watch.error));
}

static int check_named_process(const struct tracer *tracer, struct python_finder *finder,
			       const struct traced_process *process)
{
	if (watch_is_unreadable(&process->watch))
		return targets_refuse_unreadable(process->pid, process->watch.error);
	if (process->gil == GIL_NOT_PYTHON && !tracer->options.targets.follow)
		point_to_python_child(finder, process->pid);
	return 0;
}

/* Tries a uprobe of its own, since no Python need be running yet. */
static int check_uprobes_allowed(const struct tracer *tracer)
{
	int error = uprobe_try(tracer->capture);

	if (error == -EACCES || error == -EPERM)
		return log_error(error, "may not attach uprobes, CAP_SYS_ADMIN is missing: run it "
					"as root with sudo, or leave out --uprobes and -H");
	if (error == -EOPNOTSUPP)
		return log_error(error, "no uprobes under /sys/bus/event_source: use a kernel with "
					"CONFIG_UPROBE_EVENTS=y, or leave out --uprobes and -H");
	return 0;
}

static int check_probes(const struct tracer *tracer)
{
	int error = tracer->probe_error;

	if (!error)
		return 0;
	if (tracer->losses[LOSS_UNPROBED_PROCESSES])
		return log_failure(error, "leave out --uprobes and -H",
				   "cannot attach a uprobe to the target's pthread_cond_signal");
	/* ENOSPC means no free debug register here, and not a full disk. */
	return log_failure(error == -ENOSPC ? -EBUSY : error,
			   "that needs x86-64 and a free debug register, or leave out --gc",
			   "cannot watch for collections");
}

int announce_tracing(const struct tracer *tracer, struct python_finder *finder, int command_pid)
{
	const struct targets *targets = &tracer->options.targets;
	g_autoptr(GString) line = g_string_new(nullptr);
	unsigned count = tracer_process_count(tracer);
	int error = tracer->options.uprobes ? check_uprobes_allowed(tracer) : 0;

	if (!error && targets->pids)
		error = check_probes(tracer);
	for (unsigned i = 0; i < count && !error; i++)
		if (targets_include_pid(targets, tracer_process(tracer, i)->pid))
			error = check_named_process(tracer, finder, tracer_process(tracer, i));
	if (error)
		return error;
	warn_of_unreadable(tracer);

	if (targets->pids && count && count <= PROCESSES_NAMED) {
		for (unsigned i = 0; i < count; i++) {
			g_string_append(line, i ? "; " : "");
			describe_process(line, tracer_process(tracer, i));
		}
	} else {
		if (targets->command)
			g_string_append_printf(line, "%s (pid %d) and its children",
					       targets->command[0], command_pid);
		else
			describe_many(line, tracer);
		g_string_append_printf(line, "; GIL source %s",
				       tracer->options.uprobes ? "uprobes" : "scheduler");
	}
	log_status("Tracing %s. Hit Ctrl-C to end.", line->str);
	return 0;
}
