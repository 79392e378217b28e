/* The uprobe and watchpoints of one interpreter, and the note of who held its GIL at the start. */
#include <errno.h>

#include "capture/probes.h"
#include "capture/uprobes.h"
#include "live/internal.h"

/* The threads of a process that exits are all gone within this long. */
#define TEARDOWN_NS (50 * NS_PER_MS)

static void note_failure(struct session *session, enum loss shortfall, int error)
{
	if (error == -ESRCH)
		return;
	session->shortfalls[shortfall]++;
	if (!session->probe_error)
		session->probe_error = error;
}

static void remove_uprobe(struct session *session, struct interpreter_watch *watch)
{
	if (watch->uprobe)
		uprobe_release(session->capture, g_steal_pointer(&watch->uprobe));
	watch->uprobe_tid = 0;
}

/* Oldest first, as the likeliest to last. */
static GArray *living_tids(const struct traced_process *process)
{
	GArray *tids = g_array_new(FALSE, FALSE, sizeof(int));

	for (unsigned i = 0; i < process->threads->len; i++) {
		const struct traced_thread *thread = process->threads->pdata[i];

		if (!thread->end_ns)
			g_array_append_val(tids, thread->identity.tid);
	}
	return tids;
}

static bool is_living(const struct traced_process *process, int tid)
{
	g_autoptr(GArray) tids = living_tids(process);

	for (unsigned i = 0; i < tids->len; i++)
		if (g_array_index(tids, int, i) == tid)
			return true;
	return false;
}

static int request_uprobe(struct session *session, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;
	struct uprobe_site site = {.image = watch->image};
	int error = python_open_cond_signal(watch->python, &site.libc_fd, &site.offset);

	/* The list of mappings cannot be read through a thread that is exiting. */
	if (error)
		return error == -EAGAIN || process_is_gone(watch->handle) ? -ESRCH : error;
	site.tids = living_tids(process);
	watch->uprobe = uprobe_request(session->capture, &site);
	return 0;
}

/* Waits only before tracing begins. -ESRCH if all threads that are known of have exited. */
static int add_uprobe(struct session *session, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;
	int result = watch->uprobe ? 0 : request_uprobe(session, process);

	if (!result)
		result = uprobe_result(watch->uprobe, !session->start_ns);
	if (result == -EINPROGRESS)
		return result;
	if (result > 0 && !is_living(process, result))
		result = -ESRCH;
	if (process->gil != GIL_DISABLED && result != -ESRCH)
		process->gil = result > 0 ? GIL_UPROBES : GIL_SCHEDULER;
	if (result < 0) {
		note_failure(session, LOSS_UNPROBED_PROCESSES, result);
		remove_uprobe(session, watch);
		return result;
	}
	watch->uprobe_tid = result;
	return 0;
}

static void add_gc_probes(struct session *session, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;

	watch->gc_probes = g_ptr_array_new();
	for (unsigned i = 0; i < process->threads->len; i++) {
		const struct traced_thread *thread = process->threads->pdata[i];
		struct bpf_link *link;
		int error;

		if (thread->end_ns)
			continue;
		error = probe_gc_flag(session->capture, (int)thread->identity.tid,
				      python_runtime(watch->python)->collecting, &link);
		if (error)
			note_failure(session, LOSS_GC_THREADS, error);
		else
			g_ptr_array_add(watch->gc_probes, link);
	}
}

static void write_note(struct session *session, struct traced_process *process, uint64_t since_ns)
{
	struct interpreter_watch *watch = &process->watch;
	struct holder_at_attach note = {watch->image, since_ns, 0, watch->uprobe_tid != 0};
	g_autoptr(GArray) threads = python_threads(watch->python);

	for (unsigned i = 0; i < threads->len; i++) {
		const struct python_thread *thread =
			&g_array_index(threads, struct python_thread, i);

		if (thread->holds_gil &&
		    (!note.holder || thread->gil == python_runtime(watch->python)->gil))
			note.holder = thread->thread_pointer;
	}
	capture_set_note(session->capture, process->pid, &note);
}

/* Takes can go unseen only where there is a GIL. */
void attachments_count_gap(struct session *session, struct traced_process *process,
			   uint64_t until_ns)
{
	uint64_t *gap_ns = &process->watch.uprobe_gap_ns;

	if (!*gap_ns || *gap_ns > until_ns ||
	    (process->gil != GIL_SCHEDULER && process->gil != GIL_UPROBES))
		return;
	session->shortfalls[LOSS_UPROBE_GAP_NS] += until_ns - *gap_ns;
	*gap_ns = until_ns;
}

/* Runs before tracing begins, if it can, for the probes, and again after it for the note. */
void attachments_add(struct session *session, struct traced_process *process)
{
	const struct session_options *options = &session->options;
	struct interpreter_watch *watch = &process->watch;
	bool was_requested = watch->uprobe != NULL;
	uint64_t since_ns = session->start_ns;
	int error = options->uprobes && !watch->uprobe_tid ? add_uprobe(session, process) : 0;

	if (options->gc_spans && !watch->gc_probes)
		add_gc_probes(session, process);
	if (!session->start_ns)
		return;
	/* Threads that have yet to be heard of may carry the process on. */
	watch->needs_attachments = error == -ESRCH || error == -EINPROGRESS;
	if (was_requested && error == -EINPROGRESS)
		return;
	if (watch->uprobe_gap_ns) {
		since_ns = watch->probed_since_ns = session_now(session);
		if (!watch->needs_attachments) {
			attachments_count_gap(session, process, since_ns);
			watch->uprobe_gap_ns = 0;
		}
	}
	if (options->uprobes || options->sample_hz)
		write_note(session, process, since_ns);
}

/* The image has ended, by an exec or with the last thread. */
void attachments_notice_end(struct session *session, struct traced_process *process,
			    uint64_t end_ns)
{
	if (process->gil == GIL_SCHEDULER ||
	    sub_saturating(end_ns, process->watch.uprobe_gap_ns) > TEARDOWN_NS)
		attachments_count_gap(session, process, end_ns);
	process->watch.uprobe_gap_ns = 0;
}

/* A uprobe goes silent when the thread that it was attached to exits. */
void attachments_notice_exit(struct session *session, struct traced_thread *thread)
{
	struct interpreter_watch *watch = &thread->process->watch;

	if (!thread->process->live_threads) {
		attachments_notice_end(session, thread->process, thread->end_ns);
	} else if (watch->uprobe_tid == thread->identity.tid) {
		remove_uprobe(session, watch);
		watch->uprobe_gap_ns = thread->end_ns;
		watch->needs_attachments = true;
	}
}

void attachments_remove(struct session *session, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;

	remove_uprobe(session, watch);
	for (unsigned i = 0; watch->gc_probes && i < watch->gc_probes->len; i++)
		probe_detach(session->capture, watch->gc_probes->pdata[i]);
	g_clear_pointer(&watch->gc_probes, g_ptr_array_unref);
}
