#include "live/process_facts.h"

#include <sched.h>

#include "target/tasks.h"

/*
 * A thread that wants a CPU this many times less than the busiest does not count as busy. On a busy
 * machine even a heartbeat queues for a hundredth of its time.
 */
#define IDLE_FACTOR 10

static uint64_t wanted_cpu_ns(const struct traced_thread *thread)
{
	return thread->totals.state_ns[STATE_ON_CPU] + thread->totals.state_ns[STATE_RUN_QUEUE];
}

/* The CPUs that any busy thread may run on: those of parked threads relieve no shortage. */
static void read_affinity(struct traced_process *process)
{
	uint64_t busiest_ns = 0;
	cpu_set_t all, own;

	for (unsigned i = 0; i < process->threads->len; i++)
		busiest_ns = MAX(busiest_ns, wanted_cpu_ns(process->threads->pdata[i]));
	CPU_ZERO(&all);
	for (unsigned i = 0; i < process->threads->len; i++) {
		const struct traced_thread *thread = process->threads->pdata[i];

		if (!thread->end_ns && wanted_cpu_ns(thread) >= busiest_ns / IDLE_FACTOR &&
		    !sched_getaffinity((int)thread->identity.tid, sizeof(own), &own))
			CPU_OR(&all, &all, &own);
	}
	if (CPU_COUNT(&all))
		process->cpus = CPU_COUNT(&all);
}

void process_facts_read(struct traced_process *process, bool cpus)
{
	char *cmdline = tasks_command_line(process->pid);

	if (cmdline) {
		g_free(process->cmdline);
		process->cmdline = cmdline;
	}
	if (!process->parent_pid)
		process->parent_pid = tasks_parent(process->pid);
	if (!cpus)
		return;
	read_affinity(process);
	cpu_quota_update(&process->quota, process->pid);
}

void process_facts_read_gil(struct traced_process *process)
{
	const struct python *python = process->watch.python;
	struct gil_head head;
	bool enabled;

	if (!process_read(process->watch.handle, python_runtime(python)->gil, &head, sizeof(head)))
		process->switch_interval_ns = process->read_interval_ns =
			head.interval_us * NS_PER_US;
	if (python_gil_enabled(python, &enabled))
		return;
	if (!enabled)
		process->gil = GIL_DISABLED;
	else if (process->gil == GIL_DISABLED)
		process->gil = process->watch.uprobe_tid ? GIL_UPROBES : GIL_SCHEDULER;
}

void process_facts_notice_interval(struct traced_process *process, uint64_t interval_us)
{
	/* A value other than the one last read from memory means that it has changed since. */
	if (interval_us && interval_us * NS_PER_US != process->read_interval_ns)
		process->switch_interval_ns = interval_us * NS_PER_US;
}

void process_facts_inherit(struct traced_process *child, const struct traced_process *parent)
{
	child->parent_pid = parent->pid;
	g_free(child->cmdline);
	child->cmdline = g_strdup(parent->cmdline);
	child->python_version = g_strdup(parent->python_version);
	child->gil = parent->gil == GIL_UPROBES ? GIL_SCHEDULER : parent->gil;
	child->switch_interval_ns = parent->switch_interval_ns;
	child->cpus = parent->cpus;
	child->quota.millicpus = parent->quota.millicpus;
}

void process_facts_emit(struct traced_process *process, bool exited, struct emitter *emitter)
{
	struct trace_event event = {
		.type = TRACE_PROCESS,
		.process = {.key = process->key,
			    .pid = process->pid,
			    .parent_pid = process->parent_pid,
			    .exited = exited,
			    .gil = process->gil,
			    .switch_interval_ns = process->switch_interval_ns,
			    .cpus = process->cpus,
			    .quota_millicpus = process->quota.millicpus,
			    .throttled_ns = cpu_quota_take_throttled_ns(&process->quota)},
	};

	event.process.comm = emitter_take_string(emitter, registry_process_name(process));
	event.process.cmdline = emitter_string(emitter, process->cmdline);
	event.process.python = emitter_string(emitter, process->python_version);
	emitter_send(emitter, &event);
}
