/* Finds each traced process's interpreter, and finds it again after an exec or a dlopen. */
#include <errno.h>

#include "base/log.h"
#include "live/internal.h"
#include "live/unreadable.h"

/* An interpreter takes some milliseconds to start, and an embedded one may never start at all. */
#define FIRST_RETRY_NS NS_PER_MS
#define LAST_RETRY_NS NS_PER_SECOND
/* After an exec, the dynamic loader may still be about to map libpython. */
#define LOADER_NS (250 * NS_PER_MS)
/* Bounds the cost of a target that maps code all the time. */
#define LOOK_GAP_NS (2 * NS_PER_MS)
#define LOOK_COST_FACTOR 20
#define ATTACH_POLL_NS (2 * NS_PER_MS)

bool interpreters_wants_native(const struct session *session, const struct traced_process *process)
{
	enum python_status status = process->watch.status;

	if (session->options.native_frames == NATIVE_WITHOUT_PYTHON)
		return status == PYTHON_ABSENT || status == PYTHON_UNSUPPORTED;
	return session->options.native_frames == NATIVE_ALWAYS;
}

void interpreters_release(struct session *session, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;

	if (!watch->image)
		return;
	attachments_remove(session, process);
	if (session->resolver)
		resolver_forget_image(session->resolver, watch->image);
	if (session->native)
		native_forget(session->native, watch->image);
	g_clear_pointer(&watch->python, python_unref);
	g_clear_pointer(&watch->handle, process_unref);
	*watch = (struct interpreter_watch){0};
}

static void watch_image(struct session *session, struct traced_process *process, uint64_t since_ns)
{
	attachments_notice_end(session, process, since_ns);
	interpreters_release(session, process);
	process->watch.image = process->image;
	process->watch.look_ns = session_now(session);
	if (session->start_ns && session->options.uprobes)
		process->watch.uprobe_gap_ns = since_ns;
	process->gil = GIL_NOT_PYTHON;
	g_clear_pointer(&process->python_version, g_free);
}

/* A child may exit, or exec, before it can be looked at. */
void interpreters_inherit(struct session *session, struct traced_process *child,
			  const struct traced_process *parent, uint64_t fork_ns)
{
	if (child->watch.image)
		return;
	watch_image(session, child, fork_ns);
	/* A probe on a vforked child would fire for its parent too, so wait for the exec. */
	if (process_shares_memory(child->pid, parent->pid)) {
		child->watch.look_ns = child->watch.uprobe_gap_ns = 0;
		child->watch.earliest_look_ns = UINT64_MAX;
	}
	child->python_version = g_strdup(parent->python_version);
	child->gil = parent->gil == GIL_UPROBES ? GIL_SCHEDULER : parent->gil;
	child->switch_interval_ns = parent->switch_interval_ns;
	if (session->native && parent->watch.image)
		native_inherit(session->native, child->image, parent->watch.image);
}

void interpreters_notice(struct session *session, struct traced_process *process,
			 const struct thread_identity *identity)
{
	struct interpreter_watch *watch = &process->watch;
	bool new_code;

	if (watch->image != process->image)
		watch_image(session, process, identity->image_ns);
	new_code = identity->executable_pages != watch->executable_pages;
	watch->executable_pages = identity->executable_pages;
	watch->has_new_code |= new_code;
	if (watch->status == PYTHON_READY && !interpreters_wants_native(session, process))
		return;
	/* A new thread is the earliest that a GIL can be waited for. */
	if (new_code ||
	    (watch->status == PYTHON_STARTING && identity->start_ns > watch->last_look_ns))
		watch->look_ns = MAX(watch->earliest_look_ns, 1);
}

static void adopt_python(struct session *session, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;

	g_free(process->python_version);
	process->python_version = g_strdup(python_version(watch->python));
	process->gil = watch->status == PYTHON_UNSUPPORTED ? GIL_UNSUPPORTED : GIL_SCHEDULER;
	if (watch->status != PYTHON_READY)
		return;
	if (session->resolver)
		resolver_add_python(session->resolver, watch->image, watch->python);
	watch->error = capture_set_python(session->capture, process->pid, watch->image,
					  python_runtime(watch->python));
	watch->needs_attachments = true;
	labels_read_gil(process);
	labels_notice_thread(session, process);
}

static void find_python(struct session *session, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;
	struct python *python = NULL;
	int status = python_find(session->finder, watch->handle, &python);

	watch->error = MIN(status, 0);
	if (status <= PYTHON_ABSENT)
		return;
	g_clear_pointer(&watch->python, python_unref);
	watch->python = python;
	watch->status = status;
	adopt_python(session, process);
}

static uint64_t next_look(const struct session *session, const struct interpreter_watch *watch,
			  uint64_t now)
{
	uint64_t age = now - watch->first_look_ns;

	if (watch->status == PYTHON_STARTING || watch->error == -EAGAIN)
		return now + CLAMP(age / 8, FIRST_RETRY_NS, LAST_RETRY_NS);
	if (watch->status == PYTHON_ABSENT && !watch->error && age < LOADER_NS &&
	    watch->first_look_ns > session->start_ns && session->start_ns)
		return now + MAX(age, FIRST_RETRY_NS);
	return 0;
}

static void look(struct session *session, struct traced_process *process, uint64_t now)
{
	struct interpreter_watch *watch = &process->watch;
	bool was_unreadable = watch_is_unreadable(watch);

	if (!watch->first_look_ns)
		watch->first_look_ns = now;
	if (!watch->handle)
		watch->error = process_open(process->pid, &watch->handle);
	if (watch->handle && watch->status != PYTHON_READY)
		find_python(session, process);
	if (watch->handle && interpreters_wants_native(session, process))
		native_refresh(session->native, watch->image, watch->handle);
	if (session->start_ns && watch->has_new_code && interpreters_wants_native(session, process))
		session->rewalk_wanted = true;
	watch->has_new_code = false;
	if (watch->status == PYTHON_ABSENT)
		g_clear_pointer(&watch->handle, process_unref);
	if (!was_unreadable && watch_is_unreadable(watch))
		session->shortfalls[LOSS_UNREADABLE_PROCESSES]++;
	if (!process->python_version)
		process->gil = watch_is_unreadable(watch) ? GIL_UNREADABLE : GIL_NOT_PYTHON;
	log_debug("pid %d: interpreter status %d, error %d", process->pid, watch->status,
		  watch->error);

	watch->last_look_ns = session_now(session);
	watch->earliest_look_ns =
		watch->last_look_ns +
		MIN((watch->last_look_ns - now) * LOOK_COST_FACTOR,
		    LOOK_GAP_NS + (now - watch->first_look_ns) / LOOK_COST_FACTOR);
	watch->look_ns = next_look(session, watch, watch->last_look_ns);
	/* One library can replace another without a change in size, and so without a notice. */
	if (!watch->look_ns && interpreters_wants_native(session, process))
		watch->look_ns = watch->last_look_ns + NS_PER_SECOND;
}

/* Until its exec, a launched command is a copy of gilscope. */
static bool is_unstarted_command(const struct session *session)
{
	return session->launch.pid && session->launch.gate_fd >= 0;
}

uint64_t interpreters_update(struct session *session)
{
	uint64_t due_ns = UINT64_MAX;

	for (unsigned i = 0; i < session->registry.processes->len; i++) {
		struct traced_process *process = session_process(session, i);
		struct interpreter_watch *watch = &process->watch;

		if (session->start_ns && !process->live_threads)
			interpreters_release(session, process);
		if (is_unstarted_command(session))
			watch->look_ns = 0;
		if (watch->look_ns && watch->look_ns <= session_now(session))
			look(session, process, session_now(session));
		if (watch->look_ns)
			due_ns = MIN(due_ns, watch->look_ns);
		if (watch->needs_attachments)
			attachments_add(session, process);
		if (watch->needs_attachments)
			due_ns = MIN(due_ns, session_now(session) + ATTACH_POLL_NS);
	}
	return due_ns;
}
