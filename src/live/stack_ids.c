#include "live/stack_ids.h"

#define MAX_SHORT_LIVED_CREATORS 4096

struct queued_walk {
	uint64_t thread;
	uint64_t stack_id;
	struct user_registers registers;
	uint64_t seen_ns;
	bool blocked;
};

struct stack_ids *stack_ids_new(struct unwind_sink *unwind_sink)
{
	struct stack_ids *ids = g_new0(struct stack_ids, 1);

	ids->stacks = stack_table_new();
	ids->native = unwind_sink ? native_new(unwind_sink) : nullptr;
	ids->resolver = resolver_new(ids->stacks, ids->native);
	resolver_limit_memory(ids->resolver);
	ids->resources = resources_new();
	ids->walks = g_array_new(FALSE, FALSE, sizeof(struct queued_walk));
	ids->loop_places = g_hash_table_new(nullptr, nullptr);
	ids->short_lived_creators = g_hash_table_new(nullptr, nullptr);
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
	if (id == STACK_AT_ATTACH)
		id = thread ? thread->attach_stack_id : STACK_NONE;
	else if (thread && id == thread->lacking_id)
		id = thread->rewalked_id;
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
	if (tracer->options.native_frames == NATIVE_FOR_C_THREADS)
		return process->watch.has_c_threads;
	return tracer->options.native_frames == NATIVE_ALWAYS || status == PYTHON_ABSENT ||
	       status == PYTHON_UNSUPPORTED;
}

/* Unwind tables are costly to build, so a process gets them once a C thread's stack needs them. */
void stack_ids_notice_c_thread(struct tracer *tracer, const struct stack_header *stack)
{
	if (tracer->options.native_frames != NATIVE_FOR_C_THREADS ||
	    stack->native_end != NATIVE_NO_TABLE)
		return;
	for (unsigned i = 0; i < tracer_process_count(tracer); i++) {
		struct interpreter_watch *watch = &tracer_process(tracer, i)->watch;

		if (watch->image == stack->image && !watch->has_c_threads) {
			watch->has_c_threads = true;
			watch->look_ns = 1;
		}
	}
}

static bool starts_with(struct stack_ids *ids, uint64_t id, enum label label)
{
	uint32_t stack = resolver_stack(ids->resolver, id);

	while (stack != EMPTY_STACK && stack_parent(ids->stacks, stack) != EMPTY_STACK)
		stack = stack_parent(ids->stacks, stack);
	return stack_ends_in(ids->stacks, stack, label);
}

/* A thread may block for good before tracing begins, or just after its exec or dlopen. */
static bool needs_walk(struct tracer *tracer, const struct traced_thread *thread,
		       const struct thread_record *record)
{
	struct stack_ids *ids = tracer->stack_ids;
	uint64_t id = record->open_cycle.stack;

	if (id == STACK_AT_ATTACH)
		return !thread->seen_ns && !tracer->options.targets.command;
	return !record->on_cpu && id != thread->lacking_id &&
	       !thread->process->watch.has_new_code && !thread->process->watch.has_c_threads &&
	       stack_ids_wants_native(tracer, thread->process) &&
	       starts_with(ids, id, LABEL_NATIVE_NO_TABLE);
}

static struct queued_walk describe_stop(const struct thread_record *record)
{
	return (struct queued_walk){
		.thread = record->identity.key,
		.stack_id = record->open_cycle.stack,
		.registers = record->registers,
		.seen_ns = record->open_cycle.end_ns,
		.blocked = !record->on_cpu,
	};
}

/* The walk waits for the end of the snapshot, which must not be held up while it adopts threads. */
void stack_ids_check_stop(struct tracer *tracer, const struct traced_thread *thread,
			  const struct thread_record *record)
{
	struct queued_walk walk = describe_stop(record);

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

/* A thread that has run since the snapshot gives a later stack, which weighs only that stop. */
static uint64_t walk_stop(struct tracer *tracer, const struct traced_thread *thread,
			  const struct queued_walk *walk)
{
	struct blocked_thread target = describe_thread(thread);

	target.registers = walk->registers;
	target.since_ns = walk->blocked ? walk->seen_ns : 0;
	target.native_frames = walk->blocked && stack_ids_wants_native(tracer, thread->process) &&
			       tracer->options.native_frames != NATIVE_FOR_C_THREADS;
	target.kernel_frames = walk->blocked && tracer->options.kernel_frames;
	return resolver_walk_thread_id(tracer->stack_ids->resolver, &target);
}

const struct thread_record *stack_ids_fill_stop(struct tracer *tracer, struct traced_thread *thread,
						const struct thread_record *record,
						struct thread_record *copy)
{
	struct queued_walk walk = describe_stop(record);

	if (!tracer->options.sample_hz || walk.stack_id != STACK_UNWALKED ||
	    record->open_cycle.tags & IN_SHORT_STOP)
		return record;
	if (thread->walked_out_ns != record->open_cycle.out_ns) {
		thread->walked_out_ns = record->open_cycle.out_ns;
		thread->walked_id = walk_stop(tracer, thread, &walk);
	}
	memcpy(copy, record, MIN(record->size, sizeof(*copy)));
	copy->open_cycle.stack = thread->walked_id;
	if (copy->open_wait.stack == STACK_UNWALKED)
		copy->open_wait.stack = thread->walked_id;
	if (copy->blocker_stack == STACK_UNWALKED)
		copy->blocker_stack = thread->walked_id;
	return copy;
}

uint64_t stack_ids_best_of_stop(struct stack_ids *ids, const struct traced_thread *thread,
				uint64_t out_ns, uint64_t id)
{
	if (out_ns != thread->walked_out_ns)
		return id;
	return id < STACK_RESERVED_COUNT || starts_with(ids, id, LABEL_TORN) ||
			       starts_with(ids, id, LABEL_NATIVE_TORN)
		       ? thread->walked_id
		       : id;
}

void stack_ids_walk_queued(struct tracer *tracer)
{
	GArray *walks = tracer->stack_ids ? tracer->stack_ids->walks : nullptr;

	if (!walks)
		return;
	for (unsigned i = 0; i < walks->len; i++) {
		const struct queued_walk *walk = &g_array_index(walks, struct queued_walk, i);
		struct traced_thread *thread = registry_thread(&tracer->registry, walk->thread);

		if (thread && walk->stack_id == STACK_AT_ATTACH) {
			thread->attach_stack_id = walk_stop(tracer, thread, walk);
		} else if (thread) {
			thread->lacking_id = walk->stack_id;
			thread->rewalked_id = walk_stop(tracer, thread, walk);
		}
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
	GHashTable *counts = g_hash_table_new(nullptr, nullptr);
	GHashTableIter iterator;
	void *id, *count;

	g_hash_table_iter_init(&iterator, ids->short_lived_creators);
	while (g_hash_table_iter_next(&iterator, &id, &count))
		add_count(counts,
			  GUINT_TO_POINTER(stack_ids_resolve(ids, nullptr, GPOINTER_TO_SIZE(id))),
			  GPOINTER_TO_SIZE(count));
	return counts;
}

static void keep_thread_ids(struct resolver *resolver, const struct traced_thread *thread)
{
	const uint64_t kept[] = {thread->creator_stack_id, thread->attach_stack_id,
				 thread->rewalked_id, thread->walked_id};

	for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
		resolver_stack(resolver, kept[i]);
}

void stack_ids_collect(struct tracer *tracer)
{
	struct stack_ids *ids = tracer->stack_ids;

	if (!ids)
		return;
	for (unsigned i = 0; i < tracer_process_count(tracer); i++) {
		const GPtrArray *threads = tracer_process(tracer, i)->threads;

		for (unsigned j = 0; j < threads->len; j++)
			keep_thread_ids(ids->resolver, threads->pdata[j]);
	}
	g_hash_table_unref(
		stack_ids_short_lived_creators(ids)); /* marks the creators' ids as used */
	if (resolver_collect(ids->resolver))
		capture_forget_stacks(tracer->capture);
}
