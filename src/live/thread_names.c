#include "live/thread_names.h"

#include "live/process_facts.h"

/* Reading takes at most 1/400 of the time, with this much saved up for a burst. */
#define TIME_PER_COST 400
#define BURST_NS (20 * NS_PER_MS)

/* A thread gets its name only once it has had the GIL, and a native one never does. */
#define FIRST_TRY_NS NS_PER_MS
#define GIVE_UP_NS NS_PER_SECOND

/* Facts change rarely, so they are not read again for each new thread. */
#define FACTS_GAP_NS NS_PER_SECOND

/* Returns whether some young thread is still without a name. */
static bool read_names(struct tracer *tracer, struct traced_process *process)
{
	uint64_t image = process->image, before = clock_kernel_ns(), after;
	g_autoptr(GHashTable) names = python_thread_names(process->watch.python);
	bool unnamed = false;

	/* Thread pointers are reused at once: a name fits only a thread that outlived the read. */
	after = clock_kernel_ns();
	capture_drain(tracer->capture);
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
		unnamed |= !thread->name &&
			   sub_saturating(after, thread->identity.start_ns) < GIVE_UP_NS;
	}
	return unnamed;
}

static void read_process(struct tracer *tracer, struct name_budget *budget,
			 struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;
	uint64_t before = clock_kernel_ns(), now;
	bool unnamed;

	process_facts_read_gil(process);
	if (before - watch->facts_ns >= FACTS_GAP_NS || tracer->end_ns) {
		watch->facts_ns = before;
		process_facts_read(process, tracer->options.sample_hz != 0);
	}
	unnamed = read_names(tracer, process);
	now = clock_kernel_ns();
	watch->names_ns =
		unnamed ? now + MAX(sub_saturating(now, watch->newest_thread_ns), FIRST_TRY_NS) : 0;
	budget->allowed_ns =
		MAX(budget->allowed_ns, sub_saturating(now, BURST_NS * TIME_PER_COST)) +
		(now - before) * TIME_PER_COST;
}

void thread_names_expect(struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;

	watch->newest_thread_ns = clock_kernel_ns();
	if (!watch->names_ns || watch->names_ns > watch->newest_thread_ns + FIRST_TRY_NS)
		watch->names_ns = watch->newest_thread_ns + FIRST_TRY_NS;
}

uint64_t thread_names_update(struct tracer *tracer, struct name_budget *budget)
{
	uint64_t due_ns = UINT64_MAX;

	for (unsigned i = 0; i < tracer_process_count(tracer); i++) {
		struct traced_process *process = tracer_process(tracer, i);
		const struct interpreter_watch *watch = &process->watch;

		if (watch->status != PYTHON_READY || !watch->names_ns)
			continue;
		if (MAX(watch->names_ns, budget->allowed_ns) <= clock_kernel_ns())
			read_process(tracer, budget, process);
		if (watch->names_ns)
			due_ns = MIN(due_ns, MAX(watch->names_ns, budget->allowed_ns));
	}
	return due_ns;
}

/* Starts where the budget last ran out, so that every process has its turn. */
void thread_names_refresh(struct tracer *tracer, struct name_budget *budget, bool ignore_budget)
{
	unsigned count = tracer_process_count(tracer), first = budget->next_process;

	for (unsigned i = 0; i < count; i++) {
		struct traced_process *process = tracer_process(tracer, (first + i) % count);

		if (process->watch.status != PYTHON_READY)
			continue;
		if (ignore_budget || budget->allowed_ns <= clock_kernel_ns()) {
			read_process(tracer, budget, process);
			budget->next_process = (first + i + 1) % count;
		} else if (process->gil == GIL_DISABLED) {
			process_facts_read_gil(process);
		}
	}
}
