/* Routes each record from the kernel to the part of the session that wants it. */
#include "live/internal.h"
#include "live/weights.h"
#include "live/window_deltas.h"

/* See START_WAKEUP_GAP_NS in bpf/hooks/lifecycle.h. */
#define BUSY_NS (20 * NS_PER_MS)

static void handle_start(struct session *session, const struct thread_notice *notice)
{
	struct traced_thread *thread = registry_note_thread(&session->registry, &notice->identity);
	struct traced_process *process = thread->process;
	const struct traced_process *parent =
		registry_process(&session->registry, notice->creator_process_key);

	if (parent && parent != process)
		interpreters_inherit(session, process, parent, notice->identity.start_ns);
	interpreters_notice(session, process, &notice->identity);
	labels_notice_thread(session, process);
	if (session->options.sample_hz)
		thread->creator_stack = resolver_stack(session->resolver, notice->creator_stack);
	if (session->options.on_span)
		span_events_creation(session, thread, (int)notice->creator_tid);
	session->busy_until_ns = notice->identity.start_ns + BUSY_NS;
}

static void count_short_life(struct session *session, const struct traced_thread *thread)
{
	void *stack = GUINT_TO_POINTER(thread->creator_stack);
	GHashTable *counts = session->short_lived_creators;

	if (thread->creator_stack != EMPTY_STACK &&
	    thread->end_ns - thread->identity.start_ns < SHORT_LIFE_NS)
		g_hash_table_insert(
			counts, stack,
			GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, stack)) + 1));
}

struct queued_walk {
	uint64_t key;
	uint64_t stack_id;
	struct user_registers registers;
	bool blocked;
};

/* The walk waits for the end of the snapshot, which must not be held up while it adopts threads. */
static void queue_walk(struct session *session, const struct thread_record *record)
{
	struct queued_walk walk = {
		.key = record->identity.key,
		.stack_id = record->open_cycle.stack,
		.registers = record->registers,
		.blocked = !record->on_cpu,
	};

	if (!session->walks)
		session->walks = g_array_new(FALSE, FALSE, sizeof(walk));
	g_array_append_val(session->walks, walk);
}

/* If a thread has run since it was adopted, this stack weighs only the moment before it did. */
void records_walk_blocked(struct session *session)
{
	g_autoptr(GArray) threads = g_steal_pointer(&session->walks);

	for (unsigned i = 0; threads && i < threads->len; i++) {
		const struct queued_walk *walk = &g_array_index(threads, struct queued_walk, i);
		struct traced_thread *thread = registry_thread(&session->registry, walk->key);
		uint32_t stack;

		if (!thread)
			continue;
		stack = resolver_walk_thread(
			session->resolver,
			&(struct blocked_thread){
				.image = thread->identity.image,
				.tid = (int)thread->identity.tid,
				.thread_pointer = thread->identity.thread_pointer,
				.registers = walk->registers,
				.native_frames = walk->blocked && interpreters_wants_native(
									  session, thread->process),
				.kernel_frames = walk->blocked && session->options.kernel_frames,
			});
		if (walk->stack_id == STACK_AT_ATTACH) {
			thread->attach_stack = stack;
		} else {
			thread->rewalked_id = walk->stack_id;
			thread->rewalked_stack = stack;
		}
	}
}

static bool lacks_tables(const struct stack_table *stacks, uint32_t stack)
{
	while (stack != EMPTY_STACK && stack_parent(stacks, stack) != EMPTY_STACK)
		stack = stack_parent(stacks, stack);
	return stack_ends_in(stacks, stack, LABEL_NATIVE_NO_TABLE);
}

/* A thread may block for good before tracing begins, or just after its exec or dlopen. */
static bool needs_walk(struct session *session, const struct traced_thread *thread,
		       const struct thread_record *record)
{
	uint64_t id = record->open_cycle.stack;

	if (id == STACK_AT_ATTACH)
		return !thread->seen_ns && !session->launch.pid;
	return session->native && !record->on_cpu && id != thread->rewalked_id &&
	       !thread->process->watch.has_new_code &&
	       interpreters_wants_native(session, thread->process) &&
	       lacks_tables(session->stacks, resolver_stack(session->resolver, id));
}

static void handle_thread(struct session *session, const struct thread_record *record)
{
	struct traced_thread *thread = registry_note_thread(&session->registry, &record->identity);
	const struct session_options *options = &session->options;
	bool exited = record->kind == EVENT_THREAD_EXIT;

	if (thread->end_ns)
		return;
	if (!exited && needs_walk(session, thread, record))
		queue_walk(session, record);
	window_deltas_absorb(thread, record, options->per_thread_histograms);
	if (options->sample_hz)
		weights_note_open_cycle(thread, &record->open_cycle);
	if (!exited)
		interpreters_notice(session, thread->process, &record->identity);
	if (options->on_stall && record->open_wait.start_ns)
		span_events_stall(session, &record->open_wait, thread->seen_ns);
	if (options->on_span && !thread->timeline_closed && (exited || session->end_ns)) {
		thread->timeline_closed = true;
		span_events_unfinished(session, record);
	}
	if (!exited)
		return;
	registry_end_thread(&session->registry, thread, thread->seen_ns);
	attachments_notice_exit(session, thread);
	count_short_life(session, thread);
	session->busy_until_ns = thread->end_ns + BUSY_NS;
}

static void handle_weight(struct session *session, const struct weight_event *event)
{
	struct traced_thread *thread = registry_thread(&session->registry, event->key.thread);

	if (thread)
		weight_add(&weights_entry(thread, &event->key)->delivered, &event->weight);
}

static void handle_image_change(struct session *session, const struct thread_notice *notice)
{
	struct traced_thread *thread = registry_note_thread(&session->registry, &notice->identity);

	interpreters_notice(session, thread->process, &notice->identity);
	if (!thread->name)
		labels_notice_thread(session, thread->process);
}

void records_handle(void *context, const void *record, size_t size)
{
	struct session *session = context;

	switch (*(const __u32 *)record) {
	case EVENT_THREAD_START:
		handle_start(session, record);
		break;
	case EVENT_THREAD_SNAPSHOT:
	case EVENT_THREAD_EXIT:
		handle_thread(session, record);
		break;
	case EVENT_IMAGE_CHANGED:
		handle_image_change(session, record);
		break;
	case EVENT_TARGETS_CHANGED:
		session->snapshot_wanted = true;
		break;
	case EVENT_WEIGHT:
		handle_weight(session, record);
		break;
	case EVENT_CYCLE:
		span_events_cycle(session, record);
		break;
	case EVENT_SPAN:
		span_events_span(session, record);
		break;
	case EVENT_STALL:
		span_events_stall(session, record, 0);
		break;
	default:
		session->stacks_defined += *(const __u32 *)record == EVENT_STACK;
		resolver_handle_record(session->resolver, record, size);
	}
}
