/* Resolves timeline records and stalls, and hands them to the command. */
#include "account/views.h"
#include "live/internal.h"

static uint32_t stack_of(struct session *session, uint64_t thread_key, uint64_t stack_id)
{
	const struct traced_thread *thread;

	if (stack_id == STACK_NONE)
		return EMPTY_STACK;
	thread = registry_thread(&session->registry, thread_key);
	return thread ? views_resolve(session->resolver, thread, stack_id) : EMPTY_STACK;
}

/* Uprobes, watchpoints and exits go on for a moment after the end. */
static void emit(struct session *session, struct span *span)
{
	if (session->end_ns) {
		if (span->start_ns > session->end_ns)
			return;
		span->end_ns = MIN(span->end_ns, session->end_ns);
	}
	session->options.on_span(session->options.context, span);
}

void span_events_cycle(struct session *session, const struct cycle *cycle)
{
	const __u64 *state_ns = cycle->state_ns;
	uint64_t stolen_ns = sub_saturating(cycle->end_ns - cycle->in_ns, state_ns[STATE_ON_CPU]);

	if (cycle->in_ns > cycle->out_ns)
		emit(session, &(struct span){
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
				      .stack = stack_of(session, cycle->thread, cycle->stack),
				      .tags = cycle->tags,
				      .syscall = cycle->syscall,
				      .peer_tid = (int32_t)cycle->waker_tid,
			      });
	if (cycle->end_ns > cycle->in_ns)
		emit(session, &(struct span){
				      .kind = SPAN_ON_CPU,
				      .thread = cycle->thread,
				      .start_ns = cycle->in_ns,
				      .end_ns = cycle->end_ns,
				      .state_ns = {[STATE_ON_CPU] = state_ns[STATE_ON_CPU],
						   [STATE_RUN_QUEUE] = stolen_ns},
			      });
}

void span_events_span(struct session *session, const struct span_event *event)
{
	const struct traced_thread *thread = registry_thread(&session->registry, event->thread);

	if (!thread || (thread->timeline_closed && event->end_ns > thread->seen_ns))
		return;
	emit(session, &(struct span){
			      .kind = event->span_kind,
			      .thread = event->thread,
			      .start_ns = event->start_ns,
			      .end_ns = event->end_ns,
			      .gil = event->gil ^
				     thread->identity.image, /* forked workers share the address */
			      .stack = views_resolve(session->resolver, thread, event->stack),
			      .tags = event->tags,
			      .probed_since_ns = thread->process->watch.probed_since_ns,
		      });
}

void span_events_creation(struct session *session, const struct traced_thread *thread,
			  int creator_tid)
{
	emit(session, &(struct span){
			      .kind = SPAN_CREATED,
			      .thread = thread->identity.key,
			      .start_ns = thread->identity.start_ns,
			      .end_ns = thread->identity.start_ns,
			      .stack = thread->creator_stack,
			      .peer_tid = creator_tid,
		      });
}

void span_events_unfinished(struct session *session, const struct thread_record *record)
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

	span_events_cycle(session, &record->open_cycle);
	for (size_t i = 0; i < G_N_ELEMENTS(spans); i++) {
		spans[i].thread = record->identity.key;
		spans[i].gil = record->gil;
		if (!spans[i].end_ns)
			spans[i].end_ns = end_ns;
		if (spans[i].start_ns && spans[i].start_ns < spans[i].end_ns)
			span_events_span(session, &spans[i]);
	}
}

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
	return NULL;
}

void span_events_stall(struct session *session, const struct stall *stall, uint64_t now)
{
	struct traced_thread *waiter = registry_thread(&session->registry, stall->thread);
	uint64_t end_ns = stall->end_ns ? stall->end_ns : now;
	g_autofree char *comm = NULL, *waiter_name = NULL, *holder_name = NULL;
	const struct traced_thread *holder;
	uint64_t interval_ns;

	if (!waiter || stall->start_ns <= waiter->told_stall_ns ||
	    sub_saturating(end_ns, stall->start_ns) < session->options.stall_ns)
		return;
	if (stall->end_ns)
		waiter->told_stall_ns = stall->start_ns;
	holder = find_holder(waiter->process, stall, end_ns);
	interval_ns = waiter->process->switch_interval_ns;
	comm = registry_process_name(waiter->process);
	waiter_name = registry_thread_name(waiter);
	holder_name = holder ? registry_thread_name(holder) : NULL;
	session->options.on_stall(
		session->options.context,
		&(struct stall_report){
			.pid = waiter->process->pid,
			.comm = comm,
			.start_ns = stall->start_ns,
			.start_unix_ns = stall->start_ns + session_unix_offset(session),
			.duration_ns = end_ns - stall->start_ns,
			.ongoing = !stall->end_ns,
			/* A wait that the first snapshot missed opens at its next retry. */
			.clipped = !session->launch.pid &&
				   waiter->identity.start_ns <= session->start_ns &&
				   stall->start_ns <= session->start_ns + 2 * interval_ns,
			.switch_interval_ns = interval_ns,
			.waiter = {(int)waiter->identity.tid, waiter_name,
				   resolver_stack(session->resolver, stall->stack)},
			.holder = {holder ? (int)holder->identity.tid : 0, holder_name,
				   resolver_stack(session->resolver, stall->holder_stack)},
			.gil = stall->gil,
			.hold_number = stall->hold_number,
			.hold_ns = stall->hold_ns,
			.holder_tags = stall->holder_tags,
		});
}
