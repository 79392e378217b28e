#include "live/weight_events.h"

#include "live/loop_events.h"
#include "live/stack_ids.h"

/* The kernel takes an interpreter that it was not told of for native code. */
static enum activity stack_activity(const struct traced_thread *thread, enum activity activity)
{
	enum gil_source gil = thread ? thread->process->gil : GIL_NOT_PYTHON;

	return activity == RUNNING_NATIVE && (gil == GIL_UNSUPPORTED || gil == GIL_UNREADABLE)
		       ? ACTIVITY_UNKNOWN
		       : activity;
}

static void emit(struct tracer *tracer, enum weight_kind kind, const struct weight_key *key,
		 const struct weight *weight)
{
	const struct traced_thread *thread = registry_thread(&tracer->registry, key->thread);
	struct trace_event event = {
		.type = TRACE_WEIGHT,
		.weight = {.thread = key->thread,
			   .kind = key->sampled ? WEIGHT_SAMPLES : kind,
			   .tags = loop_events_tag(tracer, thread, key->stack, key->activity,
						   key->tags),
			   .activity = stack_activity(thread, key->activity),
			   .waker = key->waker,
			   .count = weight->count,
			   .blame = weight->blame},
	};

	for (int state = STATE_ON_CPU + 1; state < STATE_COUNT; state++)
		event.weight.state_ns[state] = weight->state_ns[state];
	event.weight.stack = stack_ids_emit(tracer, thread, key->stack);
	event.weight.waker_stack = stack_ids_emit(tracer, nullptr, key->waker_stack);
	event.weight.resource = emitter_string(
		tracer->emitter, resources_text(tracer->stack_ids->resources, key->resource));
	emitter_send(tracer->emitter, &event);
}

/* Emits `whole`, the stop that began at `out_ns` so far, less what earlier segments had of it. */
static void emit_stop_part(struct tracer *tracer, struct traced_thread *thread, uint64_t out_ns,
			   const struct weight_key *key, const struct weight *whole, bool ended)
{
	struct emitted_stop *emitted = &thread->emitted_stop;
	bool continues = emitted->out_ns == out_ns;
	struct weight part = {.count = 1};

	if (!continues)
		*emitted = (struct emitted_stop){.out_ns = out_ns};
	if (emitted->ended)
		return;
	emitted->ended = ended;
	for (int state = STATE_ON_CPU + 1; state < STATE_COUNT; state++) {
		part.state_ns[state] =
			sub_saturating(whole->state_ns[state], emitted->weight.state_ns[state]);
		emitted->weight.state_ns[state] += part.state_ns[state];
	}
	part.blame = sub_saturating(whole->blame, emitted->weight.blame);
	emitted->weight.blame += part.blame;
	emit(tracer,
	     !ended	 ? WEIGHT_OPEN_STOP
	     : continues ? WEIGHT_CLOSED_STOP
			 : WEIGHT_STOPS,
	     key, &part);
}

void weight_events_handle(struct tracer *tracer, const struct weight_event *event)
{
	struct traced_thread *thread = registry_thread(&tracer->registry, event->key.thread);
	struct weight_key key = event->key;

	if (!thread || !event->out_ns) {
		emit(tracer, WEIGHT_STOPS, &key, &event->weight);
		return;
	}
	key.stack = stack_ids_best_of_stop(tracer->stack_ids, thread, event->out_ns, key.stack);
	emit_stop_part(tracer, thread, event->out_ns, &key, &event->weight, true);
}

static void emit_sum(void *tracer, const struct weight_key *key, const struct weight *weight)
{
	emit(tracer, WEIGHT_STOPS, key, weight);
}

int weight_events_emit_sums(struct tracer *tracer)
{
	return capture_take_weights(tracer->capture, tracer->end_ns != 0, emit_sum, tracer);
}

void weight_events_emit_open_stop(struct tracer *tracer, struct traced_thread *thread,
				  uint64_t end_ns)
{
	const struct cycle *cycle = &thread->open_cycle;
	struct weight_key key = cycle_weight_key(cycle);
	struct weight weight = {.blame = cycle->blame_ns};

	if (cycle->tags & IN_SHORT_STOP) /* the kernel weighs it, if it was drawn */
		return;
	memcpy(weight.state_ns, cycle->state_ns, sizeof(weight.state_ns));
	/* The ring may already have brought the end of a later stop than this record's. */
	if (cycle->out_ns < end_ns && cycle->out_ns >= thread->emitted_stop.out_ns)
		emit_stop_part(tracer, thread, cycle->out_ns, &key, &weight, thread->end_ns != 0);
}
