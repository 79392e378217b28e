#include "report/dump_json.h"

#include "model/report.h"
#include "report/stack_list.h"
#include "report/syscall_names.h"

static void put_bool_if(struct json *json, const char *key, bool known, bool value)
{
	if (known)
		json_put_bool(json, key, value);
	else
		json_put_null(json, key);
}

static void put_wait(struct json *json, const struct dump_process *process,
		     const struct dump_wait *wait)
{
	static const char *const locks[] = {
		[DUMP_LOCK_GIL] = "GIL",	 [DUMP_LOCK_PLAIN] = "Lock",
		[DUMP_LOCK_RECURSIVE] = "RLock", [DUMP_LOCK_IMPORT] = "import",
		[DUMP_LOCK_JOIN] = "join",	 [DUMP_LOCK_CONDITION] = "Condition",
		[DUMP_LOCK_MUTEX] = "mutex",
	};
	bool has_holder = wait->holder != NO_THREAD;

	if (wait->reason == ACTIVITY_UNKNOWN) {
		json_put_null(json, "waiting_for");
		return;
	}
	json_begin_object(json, "waiting_for");
	json_put_text(json, "reason", activity_name(wait->reason));
	json_put_text(json, "resource", wait->resource);
	json_put_uint_if(json, "holder_tid", has_holder,
			 has_holder ? dump_thread_at(process, wait->holder)->tid : 0);
	json_put_text(json, "lock", locks[wait->lock]);
	put_bool_if(json, "timeout", wait->reason == SLEEP_LOCK, !wait->endless);
	json_end_object(json);
}

static void put_thread(struct json *json, const struct dump *dump,
		       const struct dump_process *process, const struct dump_thread *thread)
{
	static const char *const states[] = {
		[DUMP_RUNNING] = "running",
		[DUMP_GIL_WAIT] = "gil-wait",
		[DUMP_UNINTERRUPTIBLE] = "uninterruptible",
		[DUMP_SLEEP] = "sleep",
		[DUMP_STOPPED] = "stopped",
		[DUMP_EXITED] = "exited",
	};
	g_autofree char *syscall = thread->syscall >= 0 ? syscall_name(thread->syscall) : nullptr;
	bool has_gil = process->gils->len, readable = process->runtime <= DUMP_GIL_DISABLED;

	json_begin_object(json, nullptr);
	json_put_int(json, "tid", thread->tid);
	json_put_text(json, "name", thread->name);
	json_put_text(json, "state", states[thread->state]);
	json_put_text(json, "syscall", syscall);
	put_bool_if(json, "python", readable || !process->python, thread->python);
	put_bool_if(json, "holds_gil", has_gil, thread->role == DUMP_HOLDS_GIL);
	put_bool_if(json, "waits_for_gil", has_gil, thread->role == DUMP_WAITS_FOR_GIL);
	json_put_uint_if(json, "gil_index", thread->role != DUMP_NO_ROLE, thread->gil);
	put_bool_if(json, "gc", thread->role == DUMP_HOLDS_GIL, thread->collecting);
	put_wait(json, process, &thread->wait);
	if (readable || thread->stack != EMPTY_STACK)
		stack_list_put(json, "stack", dump->stacks, thread->stack);
	else
		json_put_null(json, "stack");
	json_end_object(json);
}

static void put_deadlocks(struct json *json, const struct dump_process *process)
{
	json_begin_array(json, "deadlocks");
	for (unsigned deadlock = 1; deadlock <= process->deadlocks; deadlock++) {
		g_autoptr(GPtrArray) threads = dump_deadlock_threads(process, deadlock);

		json_begin_array(json, nullptr);
		for (unsigned i = 0; i < threads->len; i++)
			json_put_int(json, nullptr,
				     ((const struct dump_thread *)threads->pdata[i])->tid);
		json_end_array(json);
	}
	json_end_array(json);
}

static void put_process(struct json *json, const struct dump *dump,
			const struct dump_process *process)
{
	static const char *const runtimes[] = {
		[DUMP_GIL_ENABLED] = "enabled",	  [DUMP_GIL_DISABLED] = "disabled",
		[DUMP_NOT_PYTHON] = "not-python", [DUMP_UNSUPPORTED] = "unsupported",
		[DUMP_STARTING] = "starting",
	};

	json_begin_object(json, nullptr);
	json_put_int(json, "pid", process->pid);
	json_put_text(json, "comm", process->comm);
	json_put_text(json, "python", process->python);
	json_put_text(json, "gil", runtimes[process->runtime]);
	json_put_uint_if(json, "python_child", process->python_child, process->python_child);
	json_put_bool(json, "frozen", process->frozen);
	put_deadlocks(json, process);
	json_begin_array(json, "threads");
	for (unsigned i = 0; i < process->threads->len; i++)
		put_thread(json, dump, process, dump_thread_at(process, i));
	json_end_array(json);
	json_end_object(json);
}

void dump_json_write(FILE *out, const struct dump *dump)
{
	struct json json = {.out = out};

	json_begin_object(&json, nullptr);
	json_put_uint(&json, "schema", 1);
	json_put_uint(&json, "unix_ns", dump->unix_ns);
	json_begin_array(&json, "processes");
	for (unsigned i = 0; i < dump->processes->len; i++)
		put_process(&json, dump, dump->processes->pdata[i]);
	json_end_array(&json);
	json_begin_object(&json, "left_out");
	json_put_uint(&json, "not_python", dump->not_python);
	json_put_uint(&json, "unreadable", dump->unreadable);
	json_end_object(&json);
	json_end_object(&json);
	json_end_line(&json);
}
