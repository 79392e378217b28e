#include "live/upkeep.h"

#include "live/interpreters.h"
#include "live/stack_ids.h"

#define BUSY_TICK_NS (5 * NS_PER_MS)
#define STACKS_TICK_NS (100 * NS_PER_MS)
#define IDLE_TICK_NS NS_PER_SECOND

static void add_listed(void *context, const struct thread_identity *identity)
{
	struct tracer *tracer = context;

	interpreters_notice(tracer, registry_add_thread(&tracer->registry, identity)->process,
			    identity);
}

/* A listed thread that exited before the first snapshot was never traced. */
static void forget_unadopted(struct tracer *tracer)
{
	for (unsigned i = 0; i < tracer_process_count(tracer); i++) {
		const struct traced_process *process = tracer_process(tracer, i);

		for (unsigned j = 0; j < process->threads->len; j++) {
			struct traced_thread *thread = process->threads->pdata[j];

			thread->is_done = !thread->identity.start_ns;
			if (thread->is_done)
				registry_end_thread(&tracer->registry, thread, tracer->start_ns);
		}
	}
	registry_remove_done(&tracer->registry);
}

/* Reads from the targets what a snapshot has shown to be missing. */
static void read_targets(struct upkeep *upkeep, struct tracer *tracer, bool all_names)
{
	interpreters_update(tracer, upkeep->finder);
	stack_ids_walk_queued(tracer);
	thread_names_refresh(tracer, &upkeep->name_budget, all_names);
}

/* Interpreters are found first, so that the GIL is known from the run's first instant. */
int upkeep_begin(struct upkeep *upkeep, struct tracer *tracer)
{
	int error;

	upkeep->finder = python_finder_new();
	if (tracer->options.sample_hz || tracer->options.stall_ns)
		tracer->stack_ids = stack_ids_new(capture_unwind_sink(tracer->capture));
	segments_init(&upkeep->segments, tracer);
	error = capture_list(tracer->capture, add_listed, tracer);
	if (error)
		return error;
	interpreters_update(tracer, upkeep->finder);

	tracer->start_ns = upkeep->snapshots.taken_ns = clock_kernel_ns();
	capture_begin_segment(tracer->capture, tracer->start_ns);
	segments_begin(&upkeep->segments, tracer, tracer->start_ns);
	error = capture_snapshot(tracer->capture, tracer->start_ns);
	if (error)
		return error;
	forget_unadopted(tracer);
	read_targets(upkeep, tracer, true);
	return 0;
}

int upkeep_end_segment(struct upkeep *upkeep, struct tracer *tracer, bool last)
{
	int error;

	if (last)
		capture_freeze(tracer->capture);
	upkeep->edge_ns = clock_kernel_ns();
	if (last)
		tracer->end_ns = upkeep->edge_ns;
	else
		capture_begin_segment(tracer->capture, upkeep->edge_ns);
	error = snapshots_take(&upkeep->snapshots, tracer, upkeep->edge_ns);
	if (error)
		return error;
	read_targets(upkeep, tracer, last);
	return segments_end(&upkeep->segments, tracer, upkeep->edge_ns);
}

void upkeep_begin_segment(struct upkeep *upkeep, struct tracer *tracer)
{
	segments_begin(&upkeep->segments, tracer, upkeep->edge_ns);
}

static int take_what_is_due(struct upkeep *upkeep, struct tracer *tracer)
{
	uint64_t now = clock_kernel_ns();
	int error;

	if (now < segments_due_ns(&upkeep->segments, tracer))
		return snapshots_are_due(&upkeep->snapshots, tracer, now)
			       ? snapshots_take(&upkeep->snapshots, tracer, now)
			       : 0;
	error = upkeep_end_segment(upkeep, tracer, false);
	if (!error)
		upkeep_begin_segment(upkeep, tracer);
	return error;
}

/* The kernel wakes the reader only for some records, so the ring buffer is polled as well. */
static uint64_t next_poll_ns(const struct tracer *tracer, bool caught_up)
{
	uint64_t now = clock_kernel_ns();

	if (!caught_up)
		return now;
	if (now < tracer->busy_until_ns || tracer->rewalk_wanted || tracer->snapshot_wanted)
		return now + BUSY_TICK_NS;
	return now + (tracer->stack_ids ? STACKS_TICK_NS : IDLE_TICK_NS);
}

int upkeep_run(struct upkeep *upkeep, struct tracer *tracer, uint64_t *due_ns)
{
	bool caught_up = capture_drain(tracer->capture);
	int error = take_what_is_due(upkeep, tracer);
	uint64_t looks_ns, names_ns, poll_ns, segment_ns;

	if (error)
		return error;
	looks_ns = interpreters_update(tracer, upkeep->finder);
	stack_ids_walk_queued(tracer);
	names_ns = thread_names_update(tracer, &upkeep->name_budget);
	segment_ns = segments_due_ns(&upkeep->segments, tracer);
	poll_ns = next_poll_ns(tracer, caught_up);
	*due_ns = MIN(MIN(looks_ns, names_ns), MIN(segment_ns, poll_ns));
	return 0;
}

void upkeep_release_targets(struct upkeep *upkeep, struct tracer *tracer)
{
	for (unsigned i = 0; i < tracer_process_count(tracer); i++)
		interpreters_release(tracer, tracer_process(tracer, i));
	g_clear_pointer(&tracer->stack_ids, stack_ids_free);
	g_clear_pointer(&upkeep->finder, python_finder_free);
}
