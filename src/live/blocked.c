#include "live/blocked.h"

#include "base/log.h"
#include "dump/threads.h"

#define LONG_BLOCK_NS (500 * NS_PER_MS)
/* Every idle pool has long-blocked threads, so reading /proc is limited to 0.2% of a CPU. */
#define MIN_GAP_NS (2 * NS_PER_SECOND)
#define GAP_PER_CPU_TIME 500

/* When the thread left its CPU; 0 if it is on one. */
static uint64_t stop_start_ns(const struct traced_thread *thread)
{
	const struct cycle *cycle = &thread->open_cycle;

	return !thread->end_ns && cycle->in_ns == cycle->end_ns ? cycle->out_ns : 0;
}

static bool has_long_block(const struct tracer *tracer, const struct traced_process *process,
			   uint64_t end_ns)
{
	for (unsigned i = 0; i < process->threads->len; i++) {
		const struct traced_thread *thread = process->threads->pdata[i];
		uint64_t since_ns = stop_start_ns(thread);

		if (since_ns && thread->open_cycle.activity == SLEEP_LOCK &&
		    (since_ns <= tracer->start_ns || since_ns + LONG_BLOCK_NS <= end_ns))
			return true;
	}
	return false;
}

static void read_holders(struct traced_process *process)
{
	g_autoptr(GHashTable) by_tid = g_hash_table_new(nullptr, nullptr);
	struct dump_process *seen = dump_process_new(process->pid);

	for (unsigned i = 0; i < process->threads->len; i++) {
		struct traced_thread *thread = process->threads->pdata[i];

		if (!thread->end_ns)
			g_hash_table_insert(by_tid, GINT_TO_POINTER(thread->identity.tid), thread);
	}
	dump_threads(seen, process->watch.status == PYTHON_READY ? process->watch.python : nullptr,
		     nullptr);
	for (unsigned i = 0; i < seen->threads->len; i++) {
		const struct dump_thread *waiter = dump_thread_at(seen, i);
		const struct dump_wait *wait = &waiter->wait;
		struct traced_thread *thread =
			g_hash_table_lookup(by_tid, GINT_TO_POINTER(waiter->tid));
		const struct traced_thread *holder;

		if (!thread || !(wait->deadlock || dump_wait_is_contended(wait)))
			continue;
		holder = g_hash_table_lookup(
			by_tid, GINT_TO_POINTER(dump_thread_at(seen, wait->holder)->tid));
		if (holder)
			thread->blocked = (struct blocked_on){stop_start_ns(thread),
							      holder->identity.key, wait->deadlock};
	}
	log_debug("process %d has long waits for locks, and %u deadlocks", process->pid,
		  seen->deadlocks);
	dump_process_free(seen);
}

void blocked_update(struct tracer *tracer, uint64_t end_ns)
{
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	bool read = false;

	if (!tracer->options.sample_hz || (end_ns < tracer->holders_due_ns && !tracer->end_ns))
		return;
	for (unsigned i = 0; i < tracer_process_count(tracer); i++) {
		struct traced_process *process = tracer_process(tracer, i);

		for (unsigned j = 0; j < process->threads->len; j++)
			((struct traced_thread *)process->threads->pdata[j])->blocked =
				(struct blocked_on){};
		if ((process->watch.status == PYTHON_READY ||
		     targets_include_pid(&tracer->options.targets, process->pid)) &&
		    has_long_block(tracer, process, end_ns)) {
			read_holders(process);
			read = true;
		}
	}
	cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	if (read)
		tracer->holders_due_ns = end_ns + MAX(MIN_GAP_NS, cpu_ns * GAP_PER_CPU_TIME);
}

/*
 * A holder that was read is valid only until the thread next runs. A deadlock stays valid after
 * that, since a deadlocked thread that waits for the GIL keeps waking to retry.
 */
struct blocked_on blocked_of(const struct traced_thread *thread)
{
	uint64_t since_ns = stop_start_ns(thread);

	if (!thread->end_ns &&
	    (thread->blocked.deadlock || (since_ns && since_ns == thread->blocked.since_ns)))
		return thread->blocked;
	return (struct blocked_on){.since_ns = since_ns};
}
