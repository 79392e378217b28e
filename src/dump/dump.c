/* Chooses the processes of a dump, and finds their interpreters. */
#include "dump/dump.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "dump/threads.h"
#include "python/search.h"
#include "target/cgroup.h"
#include "target/tasks.h"

struct dumper {
	struct dump *dump;
	struct python_finder *finder;
	struct dump_detail detail;
	GHashTable *seen; /* pids */
};

static struct dumper dumper_begin(bool native)
{
	struct dumper dumper = {
		.dump = dump_new(),
		.finder = python_finder_new(),
		.seen = g_hash_table_new(nullptr, nullptr),
	};

	dumper.detail =
		(struct dump_detail){dumper.dump->stacks, native ? native_new(nullptr) : nullptr};
	dumper.dump->native = native;
	dumper.dump->unix_ns = clock_ns(CLOCK_REALTIME);
	g_hash_table_add(dumper.seen, GINT_TO_POINTER(getpid()));
	return dumper;
}

static struct dump *dumper_end(struct dumper *dumper)
{
	python_finder_free(dumper->finder);
	g_clear_pointer(&dumper->detail.native, native_free);
	g_hash_table_unref(dumper->seen);
	return dumper->dump;
}

static int add_process(struct dumper *dumper, int pid, bool named, bool follow)
{
	static const enum dump_runtime runtimes[] = {
		[PYTHON_ABSENT] = DUMP_NOT_PYTHON,
		[PYTHON_STARTING] = DUMP_STARTING,
		[PYTHON_UNSUPPORTED] = DUMP_UNSUPPORTED,
		[PYTHON_READY] = DUMP_GIL_ENABLED,
	};
	struct dump *dump = dumper->dump;
	struct python *python = nullptr;
	struct dump_process *process;
	int status;

	if (!g_hash_table_add(dumper->seen, GINT_TO_POINTER(pid)))
		return 0;
	status = search_process(dumper->finder, pid, &python);
	if (status < 0) {
		dump->unreadable += status != -ESRCH;
		return status;
	}
	if (status == PYTHON_ABSENT && !named) {
		dump->not_python++;
		return 0;
	}
	process = dump_process_new(pid);
	g_ptr_array_add(dump->processes, process);
	process->frozen = cgroup_is_frozen(pid);
	process->runtime = runtimes[status];
	if (python)
		process->python = g_strdup(python_version(python));
	else if (!follow)
		process->python_child = search_descendants(dumper->finder, pid, &python);
	dump_threads(process, status == PYTHON_READY ? python : nullptr, &dumper->detail);
	python_unref(python);
	if (process->threads->len)
		return 0;
	g_ptr_array_remove_index(dump->processes, dump->processes->len - 1);
	return -ESRCH;
}

/* Frees `pids`. */
static void add_unnamed(struct dumper *dumper, GArray *pids)
{
	for (unsigned i = 0; i < pids->len; i++)
		add_process(dumper, g_array_index(pids, int, i), false, true);
	g_array_unref(pids);
}

static int add_named(struct dumper *dumper, int pid, const struct targets *targets)
{
	int error = add_process(dumper, pid, true, targets->follow);

	if (error == -ESRCH && targets->name) /* a pattern also matches short-lived workers */
		return 0;
	if (error == -ESRCH)
		return log_error(error, "process %d exited as it was read: give a live one", pid);
	return error ? targets_refuse_unreadable(pid, error) : 0;
}

static GArray *list_cgroup(const char *name)
{
	g_autofree char *directory = targets_cgroup_directory(name);
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(int));

	if (directory)
		tasks_list_cgroup(directory, pids);
	return pids;
}

int dump_targets(const struct targets *targets, bool native, struct dump **dump)
{
	struct settings settings = {};
	int error = targets_resolve(targets, &settings);
	unsigned named = targets->pids ? targets->pids->len : 0;
	struct dumper dumper = dumper_begin(native);

	for (unsigned i = 0; i < named && !error; i++)
		error = add_named(&dumper, g_array_index(targets->pids, int, i), targets);
	for (unsigned i = 0; i < named && targets->follow && !error; i++)
		add_unnamed(&dumper, targets_descendants(g_array_index(targets->pids, int, i)));
	if (!error && !named)
		add_unnamed(&dumper,
			    targets->cgroup ? list_cgroup(targets->cgroup) : tasks_list("/proc"));
	*dump = dumper_end(&dumper);
	if (error)
		g_clear_pointer(dump, dump_free);
	return error;
}

struct dump *dump_pids(const GArray *pids, const struct targets *targets)
{
	struct dumper dumper = dumper_begin(false);

	for (unsigned i = 0; i < pids->len; i++) {
		int pid = g_array_index(pids, int, i);

		add_process(&dumper, pid,
			    targets_include_pid(targets, pid) || (targets->command && !i),
			    targets->follow || targets->command);
	}
	return dumper_end(&dumper);
}
