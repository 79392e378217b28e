#include "live/span_events.h"
#include "live/loop_events.h"
#include "live/stack_ids.h"

/* Uprobes, watchpoints and exits go on for a moment after the end. */
static void emit(struct tracer *tracer, struct span *span)
{
	if (tracer->end_ns) {
		if (span->start_ns > tracer->end_ns)
			return;
		span->end_ns = MIN(span->end_ns, tracer->end_ns);
	}
	emitter_send(tracer->emitter, &(struct trace_event){.type = TRACE_SPAN, .span = *span});
}

static void emit_summed(struct tracer *tracer, const struct cycle *cycle, bool unfinished)
{
	struct span span = {
		.kind = SPAN_SUMMED,
		.thread = cycle->thread,
		.start_ns = cycle->summed.since_ns,
		.end_ns = cycle->out_ns,
		.unfinished = unfinished,
	};

	memcpy(span.state_ns, cycle->summed.state_ns, sizeof(span.state_ns));
	if (span.start_ns)
		emit(tracer, &span);
}

static void emit_cycle(struct tracer *tracer, const struct cycle *cycle, bool unfinished)
{
	const struct traced_thread *thread = registry_thread(&tracer->registry, cycle->thread);
	const __u64 *state_ns = cycle->state_ns;
	uint64_t stolen_ns = sub_saturating(cycle->end_ns - cycle->in_ns, state_ns[STATE_ON_CPU]);
	/*
	 * A short stop that was not sampled has no stack; the timeline fills it from those that
	 * were.
	 */
	bool undrawn = cycle->tags & IN_SHORT_STOP && cycle->stack == STACK_UNWALKED;

	emit_summed(tracer, cycle, unfinished);
	if (cycle->in_ns > cycle->out_ns)
		emit(tracer,
		     &(struct span){
			     .kind = SPAN_OFF_CPU,
			     .thread = cycle->thread,
			     .start_ns = cycle->out_ns,
			     .end_ns = cycle->in_ns,
			     .state_ns =
				     {
					     [STATE_GIL_WAIT] = state_ns[STATE_GIL_WAIT],
					     [STATE_RUN_QUEUE] = sub_saturating(
						     state_ns[STATE_RUN_QUEUE], stolen_ns),
					     [STATE_SLEEP] = state_ns[STATE_SLEEP],
				     },
			     .stack = undrawn ? EMPTY_STACK
					      : stack_ids_emit(tracer, thread, cycle->stack),
			     .tags = loop_events_tag(tracer, thread, cycle->stack, cycle->activity,
						     cycle->tags),
			     .activity = cycle->activity,
			     .syscall = cycle->syscall,
			     .peer_tid = (int32_t)cycle->waker_tid,
			     .peer_stack = stack_ids_emit(tracer, nullptr, cycle->waker_stack),
			     .unfinished = unfinished,
		     });
	if (cycle->end_ns > cycle->in_ns)
		emit(tracer, &(struct span){
				     .kind = SPAN_ON_CPU,
				     .thread = cycle->thread,
				     .start_ns = cycle->in_ns,
				     .end_ns = cycle->end_ns,
				     .state_ns = {[STATE_ON_CPU] = state_ns[STATE_ON_CPU],
						  [STATE_RUN_QUEUE] = stolen_ns},
				     .unfinished = unfinished,
			     });
}

void span_events_handle_cycle(struct tracer *tracer, const struct cycle *cycle)
{
	emit_cycle(tracer, cycle, false);
}

void span_events_emit_open_cycle(struct tracer *tracer, const struct traced_thread *thread)
{
	if (tracer->options.timeline && tracer->options.on_event && !thread->timeline_closed)
		emit_cycle(tracer, &thread->open_cycle, true);
}

void span_events_handle_span(struct tracer *tracer, const struct span_event *event)
{
	const struct traced_thread *thread = registry_thread(&tracer->registry, event->thread);

	if (!thread || (thread->timeline_closed && event->end_ns > thread->seen_ns))
		return;
	emit(tracer, &(struct span){
			     .kind = event->span_kind,
			     .thread = event->thread,
			     .start_ns = event->start_ns,
			     .end_ns = event->end_ns,
			     .gil = traced_gil_id(thread, event->gil),
			     .stack = stack_ids_emit(tracer, thread, event->stack),
			     .activity = event->activity,
			     .tags = loop_events_tag(tracer, thread, event->stack, event->activity,
						     event->tags),
			     .probed_since_ns = thread->process->watch.probed_since_ns,
		     });
}

void span_events_emit_creation(struct tracer *tracer, const struct traced_thread *thread,
			       int creator_tid)
{
	emit(tracer, &(struct span){
			     .kind = SPAN_CREATED,
			     .thread = thread->identity.key,
			     .start_ns = thread->identity.start_ns,
			     .end_ns = thread->identity.start_ns,
			     .stack = stack_ids_emit(tracer, nullptr, thread->creator_stack_id),
			     .peer_tid = creator_tid,
		     });
}

void span_events_emit_unfinished(struct tracer *tracer, const struct thread_record *record)
{
	const struct stall *wait = &record->open_wait;
	uint64_t end_ns = record->open_cycle.end_ns;
	struct span_event spans[] = {
		{.span_kind = SPAN_GIL_WAIT,
		 .start_ns = wait->start_ns,
		 .end_ns = wait->end_ns,
		 .stack = wait->stack},
		{.span_kind = SPAN_GIL_HOLD, .start_ns = record->hold_since_ns},
		{.span_kind = SPAN_GIL_BLOCKER,
		 .start_ns = record->blocker_since_ns,
		 .stack = record->blocker_stack},
	};

	span_events_handle_cycle(tracer, &record->open_cycle);
	for (size_t i = 0; i < G_N_ELEMENTS(spans); i++) {
		spans[i].thread = record->identity.key;
		spans[i].gil = record->gil;
		if (!spans[i].end_ns)
			spans[i].end_ns = end_ns;
		if (spans[i].start_ns && spans[i].start_ns < spans[i].end_ns)
			span_events_handle_span(tracer, &spans[i]);
	}
}
