#include "live/records.h"

#include "live/attachments.h"
#include "live/interpreters.h"
#include "live/loop_events.h"
#include "live/process_facts.h"
#include "live/span_events.h"
#include "live/stack_ids.h"
#include "live/stall_events.h"
#include "live/thread_deltas.h"
#include "live/thread_names.h"
#include "live/weight_events.h"

/* How long to poll after a start or an exit: see START_WAKEUP_GAP_NS in bpf/hooks/lifecycle.h. */
#define BUSY_NS (20 * NS_PER_MS)

static void handle_start(struct tracer *tracer, const struct thread_notice *notice)
{
	struct traced_thread *thread = registry_add_thread(&tracer->registry, &notice->identity);
	struct traced_process *process = thread->process;
	const struct traced_process *parent =
		registry_process(&tracer->registry, notice->creator_process_key);

	if (parent && parent != process)
		interpreters_inherit(tracer, process, parent, notice->identity.start_ns);
	interpreters_notice(tracer, process, &notice->identity);
	thread_names_expect(process);
	thread->creator_stack_id = notice->creator_stack;
	if (tracer->options.timeline)
		span_events_emit_creation(tracer, thread, (int)notice->creator_tid);
	tracer->busy_until_ns = notice->identity.start_ns + BUSY_NS;
}

void records_end_thread(struct tracer *tracer, struct traced_thread *thread)
{
	registry_end_thread(&tracer->registry, thread, thread->seen_ns);
	attachments_notice_thread_exit(tracer, thread);
	if (!thread->process->live_threads)
		interpreters_notice_exit(tracer, thread->process, thread->end_ns);
	if (tracer->stack_ids)
		stack_ids_count_exit(tracer->stack_ids, thread);
	tracer->busy_until_ns = thread->end_ns + BUSY_NS;
}

static void handle_thread(struct tracer *tracer, const struct thread_record *record)
{
	struct traced_thread *thread = registry_add_thread(&tracer->registry, &record->identity);
	const struct session_options *options = &tracer->options;
	bool exited = record->kind == EVENT_THREAD_EXIT;
	struct thread_record filled;

	if (thread->end_ns)
		return;
	if (!exited) {
		stack_ids_check_stop(tracer, thread, record);
		record = stack_ids_fill_stop(tracer, thread, record, &filled);
	}
	thread_deltas_absorb(thread, record);
	if (exited)
		process_facts_notice_interval(thread->process, record->switch_interval_us);
	if (!exited)
		interpreters_notice(tracer, thread->process, &record->identity);
	if (options->stall_ns && record->open_wait.start_ns)
		stall_events_handle(tracer, &record->open_wait, thread->seen_ns);
	if (tracer->stack_ids)
		loop_events_handle(tracer, &record->open_step, exited);
	if (options->timeline && !thread->timeline_closed && (exited || tracer->end_ns)) {
		thread->timeline_closed = true;
		span_events_emit_unfinished(tracer, record);
	}
	if (exited)
		records_end_thread(tracer, thread);
}

static void handle_image_change(struct tracer *tracer, const struct thread_notice *notice)
{
	struct traced_thread *thread = registry_add_thread(&tracer->registry, &notice->identity);

	interpreters_notice(tracer, thread->process, &notice->identity);
	if (!thread->name)
		thread_names_expect(thread->process);
}

void records_handle(void *context, const void *record, size_t size)
{
	struct tracer *tracer = context;

	switch (*(const __u32 *)record) {
	case EVENT_THREAD_START:
		handle_start(tracer, record);
		break;
	case EVENT_THREAD_SNAPSHOT:
	case EVENT_THREAD_EXIT:
		handle_thread(tracer, record);
		break;
	case EVENT_IMAGE_CHANGED:
		handle_image_change(tracer, record);
		break;
	case EVENT_TARGETS_CHANGED:
		tracer->snapshot_wanted = true;
		break;
	case EVENT_WEIGHT:
		weight_events_handle(tracer, record);
		break;
	case EVENT_CYCLE:
		span_events_handle_cycle(tracer, record);
		break;
	case EVENT_SPAN:
		span_events_handle_span(tracer, record);
		break;
	case EVENT_STALL:
		stall_events_handle(tracer, record, 0);
		break;
	case EVENT_LOOP_STEP:
		loop_events_handle(tracer, record, true);
		break;
	case EVENT_STACK:
		stack_ids_notice_c_thread(tracer, record);
		stack_ids_define(tracer->stack_ids, record, size);
		break;
	default:
		stack_ids_define(tracer->stack_ids, record, size);
	}
}
