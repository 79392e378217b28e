#include "live/loop_events.h"

#include "live/stack_ids.h"
#include "resolve/loop_frames.h"

#define MAX_CACHED_PLACES 32768

/* gevent loads libev or libuv only when it makes a hub, and not when it is imported. */
static bool has_gevent_hub(struct interpreter_watch *watch)
{
	g_autoptr(GArray) mappings = nullptr;

	if (watch->has_gevent_hub || !watch->handle ||
	    watch->gevent_pages == watch->executable_pages)
		return watch->has_gevent_hub;
	watch->gevent_pages = watch->executable_pages;
	mappings = process_mappings(watch->handle);
	for (unsigned i = 0; mappings && i < mappings->len; i++) {
		const char *path = g_array_index(mappings, struct mapping, i).path;

		watch->has_gevent_hub |=
			strstr(path, "/gevent/libev/") || strstr(path, "/gevent/libuv/");
	}
	return watch->has_gevent_hub;
}

static bool is_step(const struct traced_thread *thread, enum loop_place place)
{
	return place == LOOP_IN_STEP || (place == LOOP_UNMARKED && thread->loop.switches &&
					 has_gevent_hub(&thread->process->watch));
}

/* Cached by stack id, since a timeline asks at every sleep. */
static enum loop_place place_of_id(struct stack_ids *ids, const struct traced_thread *thread,
				   uint64_t id)
{
	enum loop_place place;
	uint32_t stack;
	void *cached;

	if (g_hash_table_lookup_extended(ids->loop_places, GSIZE_TO_POINTER(id), nullptr, &cached))
		return GPOINTER_TO_UINT(cached);
	stack = stack_ids_resolve(ids, thread, id);
	place = loop_place_of(ids->stacks, stack);
	if (g_hash_table_size(ids->loop_places) >= MAX_CACHED_PLACES)
		g_hash_table_remove_all(ids->loop_places);
	if (id >= STACK_RESERVED_COUNT && !stack_ends_in(ids->stacks, stack, LABEL_LOST))
		g_hash_table_insert(ids->loop_places, GSIZE_TO_POINTER(id),
				    GUINT_TO_POINTER(place));
	return place;
}

uint32_t loop_events_tag(struct tracer *tracer, const struct traced_thread *thread,
			 uint64_t stack_id, enum activity activity, uint32_t tags)
{
	bool blocks = activity >= FIRST_SLEEP_REASON && activity != SLEEP_STOPPED;

	if (thread && (blocks || tags & IN_LOOP_STEP) &&
	    is_step(thread, place_of_id(tracer->stack_ids, thread, stack_id)))
		return tags | IN_LOOP_STEP;
	return tags & ~IN_LOOP_STEP;
}

/*
 * Walks from user space a step that is still asleep, and has no stack from the kernel. An idle loop
 * may wake between the snapshot and the walk, so a thread in poll() counts only once a second
 * snapshot finds the same step. Returns EMPTY_STACK unless the thread is in a step.
 */
static uint32_t walk_open_step(struct stack_ids *ids, struct traced_thread *thread,
			       const struct loop_step *step)
{
	struct loop_progress *loop = &thread->loop;
	bool again = loop->walked_start_ns == step->start_ns;
	uint32_t stack;

	if (again && loop->walked_outside)
		return EMPTY_STACK;
	stack = stack_ids_walk(ids, thread);
	loop->walked_start_ns = step->start_ns;
	loop->walked_outside = !is_step(thread, loop_place_of(ids->stacks, stack));
	return loop->walked_outside || (step->polling && !again) ? EMPTY_STACK : stack;
}

/* Each segment gets the part of the step that lies in it. */
static void emit_span(struct tracer *tracer, struct traced_thread *thread,
		      const struct loop_step *step, uint32_t stack)
{
	struct span span = {
		.kind = SPAN_LOOP_STALL,
		.thread = step->thread,
		.start_ns = MAX(step->start_ns, thread->loop.emitted_ns),
		.end_ns = MIN(step->end_ns, tracer->end_ns ?: UINT64_MAX),
		.stack = stack,
		.tags = IN_LOOP_STEP,
	};

	if (span.start_ns >= span.end_ns)
		return;
	thread->loop.emitted_ns = span.end_ns;
	emitter_send(tracer->emitter, &(struct trace_event){.type = TRACE_SPAN, .span = span});
}

static void emit_stall(struct tracer *tracer, const struct traced_thread *thread,
		       const struct loop_step *step, uint32_t stack, bool ended)
{
	struct trace_stall stall = {
		.pid = thread->process->pid,
		.start_ns = step->start_ns,
		.duration_ns = sub_saturating(step->end_ns, step->start_ns),
		.ongoing = !ended,
		.clipped = !tracer->options.targets.command && step->start_ns <= tracer->start_ns,
		.of_loop = true,
		.waiter = {.thread = step->thread,
			   .tid = (int32_t)thread->identity.tid,
			   .stack = stack},
	};

	stall.comm = emitter_take_string(tracer->emitter, registry_process_name(thread->process));
	stall.waiter.name = emitter_take_string(tracer->emitter, registry_thread_name(thread));
	emitter_send(tracer->emitter, &(struct trace_event){.type = TRACE_STALL, .stall = stall});
}

void loop_events_handle(struct tracer *tracer, const struct loop_step *step, bool ended)
{
	struct traced_thread *thread = registry_thread(&tracer->registry, step->thread);
	struct stack_ids *ids = tracer->stack_ids;
	uint32_t stack = EMPTY_STACK;

	if (!thread)
		return;
	thread->loop.switches |= step->switches;
	if (step->start_ns <= thread->loop.ended_start_ns)
		return;
	if (ended)
		thread->loop.ended_start_ns = step->start_ns;
	if (step->stack == STACK_NONE && !ended)
		stack = walk_open_step(ids, thread, step);
	else if (is_step(thread, place_of_id(ids, thread, step->stack)))
		stack = stack_ids_resolve(ids, thread, step->stack);
	/* A step that was reported as ongoing must be reported as ended, even without a stack. */
	if (stack == EMPTY_STACK && !(ended && step->start_ns == thread->loop.open_start_ns))
		return;
	thread->loop.open_start_ns = step->start_ns;
	stack = emitter_stack(tracer->emitter, ids->stacks, stack);
	if (tracer->options.sample_hz)
		emit_span(tracer, thread, step, stack);
	if (tracer->options.stall_ns && step->own_ns >= tracer->options.stall_ns)
		emit_stall(tracer, thread, step, stack, ended);
}
