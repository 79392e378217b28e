#include "live/segments.h"

#include <unistd.h>

#include "live/attachments.h"
#include "live/blocked.h"
#include "live/process_facts.h"
#include "live/span_events.h"
#include "live/stack_ids.h"
#include "live/thread_deltas.h"
#include "live/weight_events.h"

/* Short enough that no 32-bit bucket can wrap unseen. */
#define SEGMENT_NS (60 * NS_PER_SECOND)
/* Short enough that the kernel's map of weights rarely fills. */
#define PROFILE_SEGMENT_NS (5 * NS_PER_SECOND)
/* For a chart of the states over time, a segment lasts this fraction of the run so far. */
#define FINE_FRACTION 40
#define FINEST_SEGMENT_NS (200 * NS_PER_MS)

/* Exited threads and definitions are kept until the segment ends, so these end it early. */
#define MAX_EXITED_THREADS 1000
#define MAX_DEFINITION_BYTES (4 << 20)

static bool has_untraced_children(const struct targets *targets)
{
	bool found = false;

	for (unsigned i = 0; targets->pids && !targets->follow && !found && i < targets->pids->len;
	     i++) {
		g_autoptr(GArray) below = targets_descendants(g_array_index(targets->pids, int, i));

		for (unsigned j = 0; j < below->len; j++)
			found |= !targets_include_pid(targets, g_array_index(below, int, j));
	}
	return found;
}

void segments_init(struct segments *segments, const struct tracer *tracer)
{
	const struct session_options *options = &tracer->options;

	segments->settings = (struct run_settings){
		.histogram_unit_ns = options->histogram_unit_ns,
		.stall_ns = options->stall_ns,
		.sample_hz = options->sample_hz,
		.machine_cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN),
		.timeline = options->timeline,
		.uprobes = options->uprobes,
		.untraced_children = options->sample_hz && has_untraced_children(&options->targets),
	};
}

void segments_begin(struct segments *segments, struct tracer *tracer, uint64_t start_ns)
{
	uint64_t unix_offset_ns = clock_ns(CLOCK_REALTIME) - clock_kernel_ns();

	segments->start_ns = start_ns;
	emitter_send(tracer->emitter,
		     &(struct trace_event){
			     .type = TRACE_SEGMENT_BEGIN,
			     .begin = {start_ns, start_ns + unix_offset_ns, segments->settings}});
}

uint64_t segments_due_ns(const struct segments *segments, const struct tracer *tracer)
{
	const struct session_options *options = &tracer->options;

	if (tracer->registry.exited_threads >
		    MAX(MAX_EXITED_THREADS, tracer->registry.live_threads / 4) ||
	    (emitter_size(tracer->emitter) > MAX_DEFINITION_BYTES))
		return segments->start_ns;
	if (options->fine_history && !options->segment_ns)
		return segments->start_ns +
		       CLAMP((segments->start_ns - tracer->start_ns) / FINE_FRACTION,
			     FINEST_SEGMENT_NS, PROFILE_SEGMENT_NS);
	return segments->start_ns + (options->segment_ns
					     ?: options->sample_hz ? PROFILE_SEGMENT_NS
								   : SEGMENT_NS);
}

/* A thread that exits after the edge has weights in the next segment, so it lives on until then. */
static bool has_exited(const struct tracer *tracer, const struct traced_thread *thread,
		       uint64_t end_ns)
{
	return thread->end_ns && (thread->end_ns < end_ns || tracer->end_ns);
}

static bool is_in_segment(const struct traced_thread *thread, uint64_t end_ns)
{
	return thread->seen_ns && thread->identity.start_ns < end_ns;
}

static void emit_thread(const struct segments *segments, struct tracer *tracer,
			struct traced_thread *thread, uint64_t end_ns)
{
	struct trace_event event = {
		.type = TRACE_THREAD,
		.thread = {.key = thread->identity.key,
			   .process = thread->process->key,
			   .tid = (int32_t)thread->identity.tid,
			   .exited = has_exited(tracer, thread, end_ns),
			   .holds_measured = thread->process->gil == GIL_UPROBES},
	};

	event.thread.blocked = blocked_of(thread);
	event.thread.name = emitter_take_string(tracer->emitter, registry_thread_name(thread));
	event.thread.creator_stack = stack_ids_emit(tracer, nullptr, thread->creator_stack_id);
	if (session_options_need_states(&tracer->options))
		tracer->losses[LOSS_STATE_CORRECTION_NS] +=
			thread_deltas_take(thread, segments->start_ns, end_ns, &event.thread);
	emitter_send(tracer->emitter, &event);
	thread_deltas_emit_distributions(thread, tracer->emitter);
	if (tracer->options.sample_hz)
		weight_events_emit_open_stop(tracer, thread, end_ns);
	span_events_emit_open_cycle(tracer, thread);
	thread->is_done = event.thread.exited;
}

static void emit_process(const struct segments *segments, struct tracer *tracer,
			 struct traced_process *process, uint64_t end_ns)
{
	bool in_segment = false, exited = true;

	attachments_count_gap(tracer, process, end_ns);
	for (unsigned i = 0; i < process->threads->len; i++) {
		in_segment |= is_in_segment(process->threads->pdata[i], end_ns);
		exited &= has_exited(tracer, process->threads->pdata[i], end_ns);
	}
	if (!in_segment)
		return;
	process_facts_emit(process, exited, tracer->emitter);
	for (unsigned i = 0; i < process->threads->len; i++)
		if (is_in_segment(process->threads->pdata[i], end_ns))
			emit_thread(segments, tracer, process->threads->pdata[i], end_ns);
}

static void emit_idle_histogram(struct tracer *tracer, enum histogram_kind kind,
				struct kernel_histogram *seen, const struct kernel_histogram *now)
{
	struct trace_event event = {.type = TRACE_HISTOGRAM, .histogram.kind = kind};

	thread_deltas_absorb_histogram(&event.histogram.histogram, seen, now);
	emitter_send(tracer->emitter, &event);
}

static int emit_idle(struct segments *segments, struct tracer *tracer)
{
	struct idle_record idle, *seen = &segments->seen_idle;
	int error = capture_read_idle(tracer->capture, &idle);

	if (error)
		return error;
	emit_idle_histogram(tracer, HISTOGRAM_ON_CPU, &seen->on_cpu, &idle.on_cpu);
	emit_idle_histogram(tracer, HISTOGRAM_OFF_CPU, &seen->off_cpu, &idle.off_cpu);
	return 0;
}

static uint64_t loss_total(const struct tracer *tracer, enum loss loss)
{
	const struct stack_ids *ids = tracer->stack_ids;

	if (loss == LOSS_SKIPPED_EVENTS)
		return capture_skipped_events(tracer->capture);
	if (loss == LOSS_STACKS_PAST_LIMIT && ids)
		return tracer->losses[loss] + resolver_stacks_refused(ids->resolver);
	if (loss == LOSS_LIBRARIES && ids && ids->native)
		return native_libraries_refused(ids->native);
	return tracer->losses[loss] + capture_losses(tracer->capture, loss);
}

static void emit_losses(struct segments *segments, struct tracer *tracer)
{
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		uint64_t count =
			sub_saturating(loss_total(tracer, loss), segments->emitted_losses[loss]);

		segments->emitted_losses[loss] += count;
		if (count)
			emitter_send(tracer->emitter, &(struct trace_event){.type = TRACE_LOSS,
									    .loss = {loss, count}});
	}
}

int segments_end(struct segments *segments, struct tracer *tracer, uint64_t end_ns)
{
	int error = tracer->options.sample_hz ? weight_events_emit_sums(tracer) : 0;

	if (!error && tracer->options.include_idle)
		error = emit_idle(segments, tracer);
	if (error)
		return error;
	blocked_update(tracer, end_ns);
	for (unsigned i = 0; i < tracer_process_count(tracer); i++)
		emit_process(segments, tracer, tracer_process(tracer, i), end_ns);
	emit_losses(segments, tracer);
	emitter_send(tracer->emitter,
		     &(struct trace_event){
			     .type = TRACE_SEGMENT_END,
			     .end = {end_ns, capture_take_exact_stop_ns(tracer->capture)}});
	registry_remove_done(&tracer->registry);
	stack_ids_collect(tracer);
	return 0;
}
