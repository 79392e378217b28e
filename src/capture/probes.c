/* The sampling timers and watchpoints, and the removal of any probe. */
#include "capture/probes.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "capture/internal.h"

#define DETACH_THREADS 64

static int attach_perf_event(struct bpf_program *program, struct perf_event_attr *attributes,
			     int tid, int cpu, struct bpf_link **link)
{
	int fd, error;

	attributes->size = sizeof(*attributes);
	attributes->disabled = true; /* until the program is on it */
	fd = (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -errno;
	*link = bpf_program__attach_perf_event(program, fd);
	if (*link)
		return 0;
	error = -errno;
	close(fd);
	return error;
}

static void destroy_link(void *link)
{
	bpf_link__destroy(link);
}

/*
 * One timer for each CPU samples each thread just as a timer of its own would. A thread's own timer
 * would have to be stopped and started at every switch, which costs more than all the rest.
 */
static int attach_timers(struct capture *capture, double hz)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = (__u64)(NS_PER_SECOND / hz),
		.exclude_idle = true,
	};

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		struct bpf_link *link = nullptr;
		int error = attach_perf_event(capture->bpf->progs.on_sample, &attributes, -1, cpu,
					      &link);

		if (error == -ENODEV) /* offline */
			continue;
		if (error)
			return log_failure(
				error,
				error == -EACCES || error == -EPERM
					? "grant CAP_SYS_ADMIN, or set "
					  "kernel.perf_event_paranoid to 2 or less"
					: "use a kernel with CONFIG_PERF_EVENTS=y",
				"cannot start the sampling timer%s",
				capture->options.settings.stops
					? ""
					: ", so an event loop that computes will go unseen");
		g_ptr_array_add(capture->samplers, link);
	}
	return 0;
}

/*
 * A single timer can fall in step with the target: two threads that take turns of 5.05 ms repeat at
 * just 99 Hz. No rhythm can match two timers whose rates are in the golden ratio.
 */
int capture_attach_samplers(struct capture *capture)
{
	const double golden_share = 0.6180339887;
	double hz = capture->options.sample_hz;
	int error;

	capture->samplers = g_ptr_array_new_with_free_func(destroy_link);
	error = attach_timers(capture, hz * golden_share)
			?: attach_timers(capture, hz * (1 - golden_share));
	return capture->options.settings.stops ? error : 0;
}

int probe_gc_flag(struct capture *capture, int tid, uint64_t address, struct bpf_link **link)
{
#ifdef __x86_64__
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = HW_BREAKPOINT_W,
		.bp_addr = address,
		.bp_len = HW_BREAKPOINT_LEN_4,
		.sample_period = 1,
		.exclude_kernel = true,
		.inherit = true,
		.inherit_thread = true,
		.remove_on_exec = true,
	};

	return attach_perf_event(capture->bpf->progs.on_gc_flag, &attributes, tid, -1, link);
#else
	/* arm64 traps before the write, and some kernels then never step the thread past it. */
	return -EOPNOTSUPP;
#endif
}

static void destroy_queued_link(void *link, void *unused)
{
	bpf_link__destroy(link);
}

/*
 * Removing a uprobe waits out RCU grace periods. The ring must still be read meanwhile, and
 * removals that wait together share a period.
 */
void probe_detach(struct capture *capture, struct bpf_link *link)
{
	if (!capture->detacher)
		capture->detacher = g_thread_pool_new(destroy_queued_link, nullptr, DETACH_THREADS,
						      FALSE, nullptr);
	g_thread_pool_push(capture->detacher, link, nullptr);
}
