#include "live/stall_events.h"
#include "live/stack_ids.h"

/* Thread pointers are reused, so the thread must have been alive during the wait. */
static const struct traced_thread *find_holder(const struct traced_process *process,
					       const struct stall *stall, uint64_t end_ns)
{
	for (unsigned i = 0; stall->holder_thread_pointer && i < process->threads->len; i++) {
		const struct traced_thread *thread = process->threads->pdata[i];

		if (thread->identity.thread_pointer == stall->holder_thread_pointer &&
		    thread->identity.start_ns < end_ns &&
		    (!thread->end_ns || thread->end_ns > stall->start_ns + stall->hold_ns))
			return thread;
	}
	return nullptr;
}

static struct trace_stall_party
describe_party(struct tracer *tracer, const struct traced_thread *thread, uint64_t stack_id)
{
	struct trace_stall_party party = {.stack = stack_ids_emit(tracer, thread, stack_id)};

	if (thread) {
		party.thread = thread->identity.key;
		party.tid = (int32_t)thread->identity.tid;
		party.name = emitter_take_string(tracer->emitter, registry_thread_name(thread));
	}
	return party;
}

/* A wait that the first snapshot missed opens at its next retry, one switch interval later. */
static bool may_predate_run(const struct tracer *tracer, const struct traced_thread *waiter,
			    const struct stall *stall)
{
	return !tracer->options.targets.command && waiter->identity.start_ns <= tracer->start_ns &&
	       stall->start_ns <= tracer->start_ns + 2 * waiter->process->switch_interval_ns;
}

void stall_events_handle(struct tracer *tracer, const struct stall *stall, uint64_t now)
{
	struct traced_thread *waiter = registry_thread(&tracer->registry, stall->thread);
	uint64_t end_ns = stall->end_ns ? stall->end_ns : now;
	struct trace_event event = {.type = TRACE_STALL};

	if (!waiter || stall->start_ns <= waiter->ended_stall_ns ||
	    sub_saturating(end_ns, stall->start_ns) < tracer->options.stall_ns)
		return;
	if (stall->end_ns)
		waiter->ended_stall_ns = stall->start_ns;
	event.stall = (struct trace_stall){
		.pid = waiter->process->pid,
		.comm = emitter_take_string(tracer->emitter,
					    registry_process_name(waiter->process)),
		.start_ns = stall->start_ns,
		.duration_ns = end_ns - stall->start_ns,
		.ongoing = !stall->end_ns,
		.clipped = may_predate_run(tracer, waiter, stall),
		.switch_interval_ns = waiter->process->switch_interval_ns,
		.gil = traced_gil_id(waiter, stall->gil),
		.hold_number = stall->hold_number,
		.hold_ns = stall->hold_ns,
		.holder_tags = stall->holder_tags,
	};
	event.stall.waiter = describe_party(tracer, waiter, stall->stack);
	event.stall.holder = describe_party(tracer, find_holder(waiter->process, stall, end_ns),
					    stall->holder_stack);
	emitter_send(tracer->emitter, &event);
}
