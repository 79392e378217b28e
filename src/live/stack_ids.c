#include "live/stack_ids.h"

#define MAX_SHORT_LIVED_CREATORS 4096

struct queued_walk {
	uint64_t thread;
	uint64_t stack_id;
	struct user_registers registers;
	bool blocked;
};

struct stack_ids *stack_ids_new(struct unwind_sink *unwind_sink)
{
	struct stack_ids *ids = g_new0(struct stack_ids, 1);

	ids->stacks = stack_table_new();
	ids->native = unwind_sink ? native_new(unwind_sink) : NULL;
	ids->resolver = resolver_new(ids->stacks, ids->native);
	ids->resources = resources_new();
	ids->walks = g_array_new(FALSE, FALSE, sizeof(struct queued_walk));
	ids->loop_places = g_hash_table_new(NULL, NULL);
	ids->short_lived_creators = g_hash_table_new(NULL, NULL);
	return ids;
}

void stack_ids_free(struct stack_ids *ids)
{
	g_hash_table_unref(ids->short_lived_creators);
	g_hash_table_unref(ids->loop_places);
	g_array_unref(ids->walks);
	resources_free(ids->resources);
	resolver_free(ids->resolver);
	g_clear_pointer(&ids->native, native_free);
	stack_table_free(ids->stacks);
	g_free(ids);
}

void stack_ids_define(struct stack_ids *ids, const void *record, size_t size)
{
	enum event_kind kind = *(const __u32 *)record;

	ids->defined += kind == EVENT_STACK;
	if (kind == EVENT_RESOURCE)
		resources_handle_record(ids->resources, record, size);
	else
		resolver_handle_record(ids->resolver, record, size);
}

uint32_t stack_ids_resolve(struct stack_ids *ids, const struct traced_thread *thread, uint64_t id)
{
	if (id == STACK_NONE)
		return EMPTY_STACK;
	if (id == STACK_AT_ATTACH)
		return thread ? thread->attach_stack : EMPTY_STACK;
	if (thread && id == thread->rewalked_id)
		return thread->rewalked_stack;
	return resolver_stack(ids->resolver, id);
}

uint32_t stack_ids_emit(struct tracer *tracer, const struct traced_thread *thread, uint64_t id)
{
	struct stack_ids *ids = tracer->stack_ids;

	return ids ? emitter_stack(tracer->emitter, ids->stacks, stack_ids_resolve(ids, thread, id))
		   : 0;
}

bool stack_ids_wants_native(const struct tracer *tracer, const struct traced_process *process)
{
	enum python_status status = process->watch.status;

	if (!tracer->stack_ids || !tracer->stack_ids->native)
		return false;
	return tracer->options.native_frames == NATIVE_ALWAYS || status == PYTHON_ABSENT ||
	       status == PYTHON_UNSUPPORTED;
}

static bool lacks_tables(const struct stack_table *stacks, uint32_t stack)
{
	while (stack != EMPTY_STACK && stack_parent(stacks, stack) != EMPTY_STACK)
		stack = stack_parent(stacks, stack);
	return stack_ends_in(stacks, stack, LABEL_NATIVE_NO_TABLE);
}

/* A thread may block for good before tracing begins, or just after its exec or dlopen. */
static bool needs_walk(struct tracer *tracer, const struct traced_thread *thread,
		       const struct thread_record *record)
{
	struct stack_ids *ids = tracer->stack_ids;
	uint64_t id = record->open_cycle.stack;

	if (id == STACK_AT_ATTACH)
		return !thread->seen_ns && !tracer->options.targets.command;
	return !record->on_cpu && id != thread->rewalked_id &&
	       !thread->process->watch.has_new_code &&
	       stack_ids_wants_native(tracer, thread->process) &&
	       lacks_tables(ids->stacks, resolver_stack(ids->resolver, id));
}

/* The walk waits for the end of the snapshot, which must not be held up while it adopts threads. */
void stack_ids_check_stop(struct tracer *tracer, const struct traced_thread *thread,
			  const struct thread_record *record)
{
	struct queued_walk walk = {
		.thread = record->identity.key,
		.stack_id = record->open_cycle.stack,
		.registers = record->registers,
		.blocked = !record->on_cpu,
	};

	if (tracer->stack_ids && needs_walk(tracer, thread, record))
		g_array_append_val(tracer->stack_ids->walks, walk);
}

static struct blocked_thread describe_thread(const struct traced_thread *thread)
{
	return (struct blocked_thread){
		.image = thread->identity.image,
		.tid = (int)thread->identity.tid,
		.thread_pointer = thread->identity.thread_pointer,
	};
}

uint32_t stack_ids_walk(struct stack_ids *ids, const struct traced_thread *thread)
{
	struct blocked_thread target = describe_thread(thread);

	return resolver_walk_thread(ids->resolver, &target);
}

/* If a thread has run since it was adopted, this stack weighs only the moment before it did. */
static void walk_stop(struct tracer *tracer, struct traced_thread *thread,
		      const struct queued_walk *walk)
{
	struct blocked_thread target = describe_thread(thread);
	uint32_t stack;

	target.registers = walk->registers;
	target.native_frames = walk->blocked && stack_ids_wants_native(tracer, thread->process);
	target.kernel_frames = walk->blocked && tracer->options.kernel_frames;
	stack = resolver_walk_thread(tracer->stack_ids->resolver, &target);
	if (walk->stack_id == STACK_AT_ATTACH) {
		thread->attach_stack = stack;
	} else {
		thread->rewalked_id = walk->stack_id;
		thread->rewalked_stack = stack;
	}
}

void stack_ids_walk_queued(struct tracer *tracer)
{
	GArray *walks = tracer->stack_ids ? tracer->stack_ids->walks : NULL;

	if (!walks)
		return;
	for (unsigned i = 0; i < walks->len; i++) {
		const struct queued_walk *walk = &g_array_index(walks, struct queued_walk, i);
		struct traced_thread *thread = registry_thread(&tracer->registry, walk->thread);

		if (thread)
			walk_stop(tracer, thread, walk);
	}
	g_array_set_size(walks, 0);
}

static void add_count(GHashTable *counts, void *key, size_t count)
{
	g_hash_table_insert(
		counts, key,
		GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key)) + count));
}

void stack_ids_count_exit(struct stack_ids *ids, const struct traced_thread *thread)
{
	void *id = GSIZE_TO_POINTER(thread->creator_stack_id);
	GHashTable *counts = ids->short_lived_creators;

	if (id && thread->end_ns - thread->identity.start_ns < SHORT_LIFE_NS &&
	    (g_hash_table_size(counts) < MAX_SHORT_LIVED_CREATORS ||
	     g_hash_table_contains(counts, id)))
		add_count(counts, id, 1);
}

GHashTable *stack_ids_short_lived_creators(struct stack_ids *ids)
{
	GHashTable *counts = g_hash_table_new(NULL, NULL);
	GHashTableIter iterator;
	void *id, *count;

	g_hash_table_iter_init(&iterator, ids->short_lived_creators);
	while (g_hash_table_iter_next(&iterator, &id, &count))
		add_count(counts,
			  GUINT_TO_POINTER(stack_ids_resolve(ids, NULL, GPOINTER_TO_SIZE(id))),
			  GPOINTER_TO_SIZE(count));
	return counts;
}
