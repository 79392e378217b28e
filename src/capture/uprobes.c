#include "capture/uprobes.h"

#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "capture/internal.h"
#include "capture/probes.h"

/*
 * The kernel attaches no uprobe while it removes another, and a process that ends or execs is often
 * followed by one that needs a probe. So removals wait until no job has come for QUIET_US, or
 * until more than MAX_STALE are due.
 */
#define QUIET_US G_USEC_PER_SEC
#define MAX_STALE 32

#define MAX_SILENT_REMOVALS 20
#define WAIT_STEP_US 200

struct uprobe {
	struct uprobe_site site;
	struct bpf_link *link;
	_Atomic int result;
	_Atomic bool released;
};

struct uprobe_worker {
	struct capture *capture;
	GThread *thread;
	GAsyncQueue *jobs;    /* each probe twice (attach, then free); the worker itself ends it */
	_Atomic bool closing; /* all that is stale from now on is left to the detacher's pool */
	GQueue stale;	      /* struct bpf_link */
	_Atomic unsigned probes; /* in the kernel, stale or not */
};

static int attach_to_thread(struct capture *capture, const struct uprobe_site *site, int tid,
			    struct bpf_link **link)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", site->libc_fd);
	LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = site->image);

	/* Without this, libbpf would turn to tracefs, whose probes outlive a killed tracer. */
	if (access("/sys/bus/event_source/devices/uprobe", F_OK))
		return -EOPNOTSUPP;
	*link = bpf_program__attach_uprobe_opts(capture->bpf->progs.on_cond_signal, tid, path,
						site->offset, &options);
	return *link ? tid : -errno;
}

/* Attaches to no file: the kernel checks privileges first, so the error shows if they suffice. */
int uprobe_try(struct capture *capture)
{
	struct bpf_link *link;

	return attach_to_thread(capture, &(struct uprobe_site){.libc_fd = -1}, getpid(), &link);
}

static void attach(struct capture *capture, struct uprobe *uprobe)
{
	const struct uprobe_site *site = &uprobe->site;
	int result = -ESRCH;

	for (unsigned i = 0; i < site->tids->len && result == -ESRCH && !uprobe->released; i++)
		result = attach_to_thread(capture, site, g_array_index(site->tids, int, i),
					  &uprobe->link);
	close(site->libc_fd);
	g_array_unref(site->tids);
	uprobe->result = result;
}

/* nullptr if it is time for a removal. */
static void *next_job(struct uprobe_worker *worker, bool was_quiet)
{
	if (!worker->stale.length || worker->closing)
		return g_async_queue_pop(worker->jobs);
	if (worker->stale.length > MAX_STALE)
		return nullptr;
	return g_async_queue_timeout_pop(worker->jobs, was_quiet ? 0 : QUIET_US);
}

static void *work(void *context)
{
	struct uprobe_worker *worker = context;
	void *job = nullptr;

	while ((job = next_job(worker, !job)) != worker) {
		struct uprobe *uprobe = job;

		if (!uprobe) {
			bpf_link__destroy(g_queue_pop_head(&worker->stale));
			worker->probes--;
		} else if (uprobe->result == -EINPROGRESS) {
			attach(worker->capture, uprobe);
			worker->probes += uprobe->link != nullptr;
		} else {
			if (uprobe->link)
				g_queue_push_tail(&worker->stale, uprobe->link);
			g_free(uprobe);
		}
	}
	return nullptr;
}

struct uprobe *uprobe_request(struct capture *capture, const struct uprobe_site *site)
{
	struct uprobe_worker *worker = capture->uprobe_worker;
	struct uprobe *uprobe = g_new(struct uprobe, 1);

	if (!worker) {
		worker = capture->uprobe_worker = g_new0(struct uprobe_worker, 1);
		worker->capture = capture;
		worker->jobs = g_async_queue_new();
		worker->thread = g_thread_new("uprobes", work, worker);
	}
	*uprobe = (struct uprobe){.site = *site, .result = -EINPROGRESS};
	g_async_queue_push(worker->jobs, uprobe);
	return uprobe;
}

int uprobe_result(struct uprobe *uprobe, bool wait)
{
	while (wait && uprobe->result == -EINPROGRESS)
		g_usleep(WAIT_STEP_US);
	return uprobe->result;
}

void uprobe_release(struct capture *capture, struct uprobe *uprobe)
{
	uprobe->released = true;
	g_async_queue_push(capture->uprobe_worker->jobs, uprobe);
}

void uprobe_worker_free(struct uprobe_worker *worker)
{
	if (!worker)
		return;
	if (worker->probes > MAX_SILENT_REMOVALS)
		log_status("Removing %u uprobes, which can take the kernel 0.1 s each.",
			   worker->probes);
	worker->closing = true;
	g_async_queue_push(worker->jobs, worker);
	g_thread_join(worker->thread);
	while (worker->stale.length)
		probe_detach(worker->capture, g_queue_pop_head(&worker->stale));
	g_async_queue_unref(worker->jobs);
	g_free(worker);
}
