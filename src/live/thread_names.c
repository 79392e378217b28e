/* Reads thread names and the process's settings while it lives, within a budget of CPU time. */
#include <sched.h>

#include "live/internal.h"

/* Reading takes at most 1/400 of the time, with this much saved up for a burst. */
#define TIME_PER_COST 400
#define BURST_NS (20 * NS_PER_MS)

/* A thread gets its name only once it has had the GIL, and a native one never does. */
#define FIRST_TRY_NS NS_PER_MS
#define GIVE_UP_NS NS_PER_SECOND

void labels_read_gil(struct traced_process *process)
{
	const struct python *python = process->watch.python;
	struct gil_head head;
	bool enabled;

	if (!process_read(process->watch.handle, python_runtime(python)->gil, &head, sizeof(head)))
		process->switch_interval_ns = head.interval_us * NS_PER_US;
	if (python_gil_enabled(python, &enabled))
		return;
	if (!enabled)
		process->gil = GIL_DISABLED;
	else if (process->gil == GIL_DISABLED)
		process->gil = process->watch.uprobe_tid ? GIL_UPROBES : GIL_SCHEDULER;
}

/* Returns whether some young thread is still without a name. */
static bool read_names(struct session *session, struct traced_process *process)
{
	uint64_t image = process->image, before = session_now(session), after;
	g_autoptr(GHashTable) names = python_thread_names(process->watch.python);
	bool wanting = false;

	/* Thread pointers are reused at once: a name fits only a thread that outlived the read. */
	after = session_now(session);
	capture_drain(session->capture);
	for (unsigned i = 0; image == process->image && i < process->threads->len; i++) {
		struct traced_thread *thread = process->threads->pdata[i];
		const char *name;

		if (thread->end_ns && thread->end_ns < after)
			continue;
		name = g_hash_table_lookup(names,
					   GSIZE_TO_POINTER(thread->identity.thread_pointer));
		if (name && thread->identity.start_ns < before && g_strcmp0(name, thread->name)) {
			g_free(thread->name);
			thread->name = g_strdup(name);
		}
		wanting |= !thread->name &&
			   sub_saturating(after, thread->identity.start_ns) < GIVE_UP_NS;
	}
	return wanting;
}

static void read_affinity(struct traced_process *process)
{
	cpu_set_t all, own;

	CPU_ZERO(&all);
	for (unsigned i = 0; i < process->threads->len; i++) {
		const struct traced_thread *thread = process->threads->pdata[i];

		if (!thread->end_ns &&
		    !sched_getaffinity((int)thread->identity.tid, sizeof(own), &own))
			CPU_OR(&all, &all, &own);
	}
	if (CPU_COUNT(&all))
		process->cpus = CPU_COUNT(&all);
}

static void read_labels(struct session *session, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;
	uint64_t before = session_now(session), now;
	bool wanting;

	labels_read_gil(process);
	if (session->options.sample_hz)
		read_affinity(process);
	wanting = read_names(session, process);
	now = session_now(session);
	watch->names_ns =
		wanting ? now + MAX(sub_saturating(now, watch->newest_thread_ns), FIRST_TRY_NS) : 0;
	session->names_allowed_ns =
		MAX(session->names_allowed_ns, sub_saturating(now, BURST_NS * TIME_PER_COST)) +
		(now - before) * TIME_PER_COST;
}

void labels_notice_thread(struct session *session, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;

	watch->newest_thread_ns = session_now(session);
	if (!watch->names_ns || watch->names_ns > watch->newest_thread_ns + FIRST_TRY_NS)
		watch->names_ns = watch->newest_thread_ns + FIRST_TRY_NS;
}

uint64_t labels_update(struct session *session)
{
	uint64_t due_ns = UINT64_MAX;

	for (unsigned i = 0; i < session->registry.processes->len; i++) {
		struct traced_process *process = session_process(session, i);
		const struct interpreter_watch *watch = &process->watch;

		if (watch->status != PYTHON_READY || !watch->names_ns)
			continue;
		if (MAX(watch->names_ns, session->names_allowed_ns) <= session_now(session))
			read_labels(session, process);
		if (watch->names_ns)
			due_ns = MIN(due_ns, MAX(watch->names_ns, session->names_allowed_ns));
	}
	return due_ns;
}

/* Starts where the budget last ran out, so that every process has its turn. */
void labels_refresh(struct session *session, bool regardless_of_cost)
{
	unsigned count = session->registry.processes->len, first = session->next_to_label;

	for (unsigned i = 0; i < count; i++) {
		struct traced_process *process = session_process(session, (first + i) % count);

		if (process->watch.status != PYTHON_READY)
			continue;
		if (regardless_of_cost || session->names_allowed_ns <= session_now(session)) {
			read_labels(session, process);
			session->next_to_label = (first + i + 1) % count;
		} else if (process->gil == GIL_DISABLED) {
			labels_read_gil(process);
		}
	}
}
