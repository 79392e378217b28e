#include "live/interpreters.h"

#include <errno.h>

#include "base/log.h"
#include "live/attachments.h"
#include "live/process_facts.h"
#include "live/stack_ids.h"
#include "live/thread_names.h"

/* An interpreter takes some milliseconds to start, and an embedded one may never start at all. */
#define FIRST_RETRY_NS NS_PER_MS
#define LAST_RETRY_NS NS_PER_SECOND
/* After an exec, the dynamic loader may still be about to map libpython. */
#define LOADER_NS (250 * NS_PER_MS)
/* Bounds the cost of a target that maps code all the time. */
#define LOOK_GAP_NS (2 * NS_PER_MS)
#define LOOK_COST_FACTOR 20
#define ATTACH_POLL_NS (2 * NS_PER_MS)
/* No interpreter starts and exits faster than this. */
#define MIN_PYTHON_LIFE_NS (5 * NS_PER_MS)

void interpreters_release(struct tracer *tracer, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;
	struct stack_ids *ids = tracer->stack_ids;

	if (!watch->image)
		return;
	attachments_remove(tracer, process);
	if (ids)
		resolver_forget_image(ids->resolver, watch->image);
	if (ids && ids->native)
		native_forget(ids->native, watch->image);
	g_clear_pointer(&watch->python, python_unref);
	g_clear_pointer(&watch->handle, process_unref);
	*watch = (struct interpreter_watch){};
}

static void watch_image(struct tracer *tracer, struct traced_process *process, uint64_t since_ns)
{
	attachments_notice_end(tracer, process, since_ns);
	interpreters_release(tracer, process);
	process->watch.image = process->image;
	process->watch.since_ns = since_ns;
	process->watch.look_ns = clock_kernel_ns();
	if (tracer->start_ns && tracer->options.uprobes)
		process->watch.uprobe_gap_ns = since_ns;
	process->gil = GIL_NOT_PYTHON;
	g_clear_pointer(&process->python_version, g_free);
}

void interpreters_inherit(struct tracer *tracer, struct traced_process *child,
			  const struct traced_process *parent, uint64_t fork_ns)
{
	if (child->watch.image)
		return;
	watch_image(tracer, child, fork_ns);
	/* A uprobe on a vforked child would slow its parent too, so wait for the exec. */
	if (process_shares_memory(child->pid, parent->pid)) {
		child->watch.look_ns = child->watch.uprobe_gap_ns = 0;
		child->watch.earliest_look_ns = UINT64_MAX;
	}
	process_facts_inherit(child, parent);
	if (tracer->stack_ids && tracer->stack_ids->native && parent->watch.image)
		native_inherit(tracer->stack_ids->native, child->image, parent->watch.image);
}

void interpreters_notice(struct tracer *tracer, struct traced_process *process,
			 const struct thread_identity *identity)
{
	struct interpreter_watch *watch = &process->watch;
	bool new_code;

	if (watch->image != process->image)
		watch_image(tracer, process, identity->image_ns);
	new_code = identity->executable_pages != watch->executable_pages;
	watch->executable_pages = identity->executable_pages;
	watch->has_new_code |= new_code;
	if (watch->status == PYTHON_READY && !stack_ids_wants_native(tracer, process))
		return;
	/* A new thread is the earliest that a GIL can be waited for. */
	if (new_code ||
	    (watch->status == PYTHON_STARTING && identity->start_ns > watch->last_look_ns))
		watch->look_ns = MAX(watch->earliest_look_ns, 1);
}

/* A process that ran new code and was gone before the next look may have been Python. */
void interpreters_notice_exit(struct tracer *tracer, struct traced_process *process,
			      uint64_t end_ns)
{
	const struct interpreter_watch *watch = &process->watch;

	attachments_notice_end(tracer, process, end_ns);
	if (process->gil == GIL_NOT_PYTHON && watch->has_new_code &&
	    sub_saturating(end_ns, MAX(watch->since_ns, watch->examined_ns)) > MIN_PYTHON_LIFE_NS)
		process->gil = GIL_UNREADABLE;
}

static void adopt_python(struct tracer *tracer, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;

	g_free(process->python_version);
	process->python_version = g_strdup(python_version(watch->python));
	process->gil = watch->status == PYTHON_UNSUPPORTED ? GIL_UNSUPPORTED : GIL_SCHEDULER;
	if (watch->status != PYTHON_READY)
		return;
	if (tracer->stack_ids)
		resolver_add_python(tracer->stack_ids->resolver, watch->image, watch->python);
	/* Until the kernel has the layout, it counts possible GIL waits in COUNTER_GIL_GAP_NS. */
	if (capture_set_python(tracer->capture, process->pid, watch->image,
			       python_runtime(watch->python))) {
		watch->status = PYTHON_STARTING; /* so that the next look tries again */
		return;
	}
	log_debug("pid %d: the kernel has the layout", process->pid);
	watch->needs_attachments = true;
	process_facts_read_gil(process);
	thread_names_expect(process);
}

static void find_python(struct tracer *tracer, struct python_finder *finder,
			struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;
	struct python *python = nullptr;
	int status = python_find(finder, watch->handle, &python);

	watch->error = MIN(status, 0);
	if (status <= PYTHON_ABSENT)
		return;
	g_clear_pointer(&watch->python, python_unref);
	watch->python = python;
	watch->status = status;
	adopt_python(tracer, process);
}

static uint64_t next_look(const struct tracer *tracer, const struct interpreter_watch *watch,
			  uint64_t now)
{
	uint64_t age = now - watch->first_look_ns;

	if (watch->status == PYTHON_STARTING || watch->error == -EAGAIN)
		return now + CLAMP(age / 8, FIRST_RETRY_NS, LAST_RETRY_NS);
	if (watch->status == PYTHON_ABSENT && !watch->error && age < LOADER_NS &&
	    watch->first_look_ns > tracer->start_ns && tracer->start_ns)
		return now + MAX(age, FIRST_RETRY_NS);
	return 0;
}

static void look(struct tracer *tracer, struct python_finder *finder,
		 struct traced_process *process, uint64_t now)
{
	struct interpreter_watch *watch = &process->watch;
	bool was_unreadable = watch_is_unreadable(watch);

	if (!watch->first_look_ns)
		watch->first_look_ns = now;
	if (!watch->handle)
		watch->error = process_open(process->pid, &watch->handle);
	if (watch->handle && watch->status != PYTHON_READY)
		find_python(tracer, finder, process);
	if (watch->handle && stack_ids_wants_native(tracer, process))
		native_refresh(tracer->stack_ids->native, watch->image, watch->handle);
	if (tracer->start_ns && watch->has_new_code && stack_ids_wants_native(tracer, process))
		tracer->rewalk_wanted = true;
	if (!watch->error || watch_is_unreadable(watch)) {
		if (!watch->examined_ns)
			process_facts_read(process, tracer->options.sample_hz != 0);
		watch->has_new_code = false;
		watch->examined_ns = now;
	}
	if (watch->status == PYTHON_ABSENT)
		g_clear_pointer(&watch->handle, process_unref);
	if (!was_unreadable && watch_is_unreadable(watch))
		tracer->losses[LOSS_UNREADABLE_PROCESSES]++;
	if (!process->python_version)
		process->gil = watch_is_unreadable(watch) ? GIL_UNREADABLE : GIL_NOT_PYTHON;
	log_debug("pid %d: interpreter status %d, error %d", process->pid, watch->status,
		  watch->error);

	watch->last_look_ns = clock_kernel_ns();
	watch->earliest_look_ns =
		watch->last_look_ns +
		MIN((watch->last_look_ns - now) * LOOK_COST_FACTOR,
		    LOOK_GAP_NS + (now - watch->first_look_ns) / LOOK_COST_FACTOR);
	watch->look_ns = next_look(tracer, watch, watch->last_look_ns);
	/* One library can replace another without a change in size, and so without a notice. */
	if (!watch->look_ns && stack_ids_wants_native(tracer, process))
		watch->look_ns = watch->last_look_ns + NS_PER_SECOND;
}

uint64_t interpreters_update(struct tracer *tracer, struct python_finder *finder)
{
	uint64_t due_ns = UINT64_MAX;

	for (unsigned i = 0; i < tracer_process_count(tracer); i++) {
		struct traced_process *process = tracer_process(tracer, i);
		struct interpreter_watch *watch = &process->watch;

		if (tracer->start_ns && !process->live_threads)
			interpreters_release(tracer, process);
		if (tracer->command_is_held) /* until its exec, it is a copy of gilscope */
			watch->look_ns = 0;
		if (watch->look_ns && watch->look_ns <= clock_kernel_ns())
			look(tracer, finder, process, clock_kernel_ns());
		if (watch->look_ns)
			due_ns = MIN(due_ns, watch->look_ns);
		if (watch->needs_attachments)
			attachments_add(tracer, process);
		if (watch->needs_attachments)
			due_ns = MIN(due_ns, clock_kernel_ns() + ATTACH_POLL_NS);
	}
	return due_ns;
}
