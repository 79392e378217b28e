#include "live/attachments.h"

#include <errno.h>

#include "capture/probes.h"
#include "capture/uprobes.h"

/* The threads of a process that exits are all gone within this long. */
#define TEARDOWN_NS (50 * NS_PER_MS)

static void count_failure(struct tracer *tracer, enum loss loss, int error)
{
	if (error == -ESRCH)
		return;
	tracer->losses[loss]++;
	if (!tracer->probe_error)
		tracer->probe_error = error;
}

static void remove_uprobe(struct tracer *tracer, struct interpreter_watch *watch)
{
	if (watch->uprobe)
		uprobe_release(tracer->capture, g_steal_pointer(&watch->uprobe));
	watch->uprobe_tid = 0;
}

/* The ids of the live threads, oldest first, since old threads are the likeliest to last. */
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
	for (unsigned i = 0; i < process->threads->len; i++) {
		const struct traced_thread *thread = process->threads->pdata[i];

		if (!thread->end_ns && thread->identity.tid == (unsigned)tid)
			return true;
	}
	return false;
}

static int request_uprobe(struct tracer *tracer, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;
	struct uprobe_site site = {.image = watch->image};
	int error = python_open_cond_signal(watch->python, &site.libc_fd, &site.offset);

	/* The list of mappings cannot be read through a thread that is exiting. */
	if (error)
		return error == -EAGAIN || process_is_gone(watch->handle) ? -ESRCH : error;
	site.tids = living_tids(process);
	watch->uprobe = uprobe_request(tracer->capture, &site);
	return 0;
}

/* Blocks for the uprobe only before tracing begins. -ESRCH if all known threads have exited. */
static int add_uprobe(struct tracer *tracer, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;
	int result = watch->uprobe ? 0 : request_uprobe(tracer, process);

	if (!result)
		result = uprobe_result(watch->uprobe, !tracer->start_ns);
	if (result == -EINPROGRESS)
		return result;
	if (result > 0 && !is_living(process, result))
		result = -ESRCH;
	if (process->gil != GIL_DISABLED && result != -ESRCH)
		process->gil = result > 0 ? GIL_UPROBES : GIL_SCHEDULER;
	if (result < 0) {
		count_failure(tracer, LOSS_UNPROBED_PROCESSES, result);
		remove_uprobe(tracer, watch);
		return result;
	}
	watch->uprobe_tid = result;
	return 0;
}

static void add_gc_probes(struct tracer *tracer, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;

	watch->gc_probes = g_ptr_array_new();
	for (unsigned i = 0; i < process->threads->len; i++) {
		const struct traced_thread *thread = process->threads->pdata[i];
		struct bpf_link *link;
		int error;

		if (thread->end_ns)
			continue;
		error = probe_gc_flag(tracer->capture, (int)thread->identity.tid,
				      python_runtime(watch->python)->collecting, &link);
		if (error)
			count_failure(tracer, LOSS_GC_THREADS, error);
		else
			g_ptr_array_add(watch->gc_probes, link);
	}
}

/* A hold of the GIL that began before tracing causes no event, so tell BPF who the holder is. */
static int store_holder(struct tracer *tracer, struct traced_process *process, uint64_t since_ns)
{
	struct interpreter_watch *watch = &process->watch;
	struct holder_at_attach first = {watch->image, since_ns, 0, watch->uprobe_tid != 0};
	g_autoptr(GArray) threads = python_threads(watch->python);

	for (unsigned i = 0; i < threads->len; i++) {
		const struct python_thread *thread =
			&g_array_index(threads, struct python_thread, i);

		if (thread->holds_gil &&
		    (!first.holder || thread->gil == python_runtime(watch->python)->gil))
			first.holder = thread->thread_pointer;
	}
	return capture_set_holder(tracer->capture, process->pid, &first);
}

/* A process without a GIL has no takes to miss, and so no gap. */
void attachments_count_gap(struct tracer *tracer, struct traced_process *process, uint64_t until_ns)
{
	uint64_t *gap_ns = &process->watch.uprobe_gap_ns;

	if (!*gap_ns || *gap_ns > until_ns ||
	    (process->gil != GIL_SCHEDULER && process->gil != GIL_UPROBES))
		return;
	tracer->losses[LOSS_UPROBE_GAP_NS] += until_ns - *gap_ns;
	*gap_ns = until_ns;
}

/* The probes are attached before tracing begins if they can be, and the holder read after it. */
void attachments_add(struct tracer *tracer, struct traced_process *process)
{
	const struct session_options *options = &tracer->options;
	struct interpreter_watch *watch = &process->watch;
	bool was_requested = watch->uprobe != nullptr;
	uint64_t since_ns = tracer->start_ns;
	int error = options->uprobes && !watch->uprobe_tid ? add_uprobe(tracer, process) : 0;

	if (options->gc_spans && !watch->gc_probes)
		add_gc_probes(tracer, process);
	if (!tracer->start_ns)
		return;
	/* After -ESRCH the process may still live, in threads whose start is yet to be read. */
	watch->needs_attachments = error == -ESRCH || error == -EINPROGRESS;
	if (was_requested && error == -EINPROGRESS)
		return;
	if (watch->uprobe_gap_ns)
		since_ns = watch->probed_since_ns = clock_kernel_ns();
	/* The kernel counts no take until it has the holder, so a failure here extends the gap. */
	if ((options->uprobes || options->sample_hz) && store_holder(tracer, process, since_ns)) {
		watch->needs_attachments = true;
		if (options->uprobes && !watch->uprobe_gap_ns)
			watch->uprobe_gap_ns = since_ns;
	}
	if (watch->uprobe_gap_ns && !watch->needs_attachments) {
		attachments_count_gap(tracer, process, since_ns);
		watch->uprobe_gap_ns = 0;
	}
}

void attachments_notice_end(struct tracer *tracer, struct traced_process *process, uint64_t end_ns)
{
	if (process->gil == GIL_SCHEDULER ||
	    sub_saturating(end_ns, process->watch.uprobe_gap_ns) > TEARDOWN_NS)
		attachments_count_gap(tracer, process, end_ns);
	process->watch.uprobe_gap_ns = 0;
}

/* A uprobe goes silent when the thread that it was attached to exits. */
void attachments_notice_thread_exit(struct tracer *tracer, const struct traced_thread *thread)
{
	struct interpreter_watch *watch = &thread->process->watch;

	if (thread->process->live_threads && watch->uprobe_tid == thread->identity.tid) {
		remove_uprobe(tracer, watch);
		watch->uprobe_gap_ns = thread->end_ns;
		watch->needs_attachments = true;
	}
}

void attachments_remove(struct tracer *tracer, struct traced_process *process)
{
	struct interpreter_watch *watch = &process->watch;

	remove_uprobe(tracer, watch);
	for (unsigned i = 0; watch->gc_probes && i < watch->gc_probes->len; i++)
		probe_detach(tracer->capture, watch->gc_probes->pdata[i]);
	g_clear_pointer(&watch->gc_probes, g_ptr_array_unref);
}
