/* Starts and ends a run, and waits in between. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "live/internal.h"
#include "target/targets.h"

#define BUSY_TICK_NS (5 * NS_PER_MS)
#define STACKS_TICK_NS (100 * NS_PER_MS)
#define IDLE_TICK_NS NS_PER_SECOND

uint64_t session_now(const struct session *session)
{
	return clock_ns(CLOCK_MONOTONIC) - session->clock_offset_ns;
}

uint64_t session_unix_offset(const struct session *session)
{
	return clock_ns(CLOCK_REALTIME) - session_now(session);
}

/* BPF reads the kernel's own clock, whatever time namespace the tracer is in. */
static int64_t read_clock_offset(void)
{
	g_autofree char *offsets = NULL;
	char *nanoseconds;
	int64_t seconds;

	if (!g_file_get_contents("/proc/self/timens_offsets", &offsets, NULL, NULL) ||
	    !g_str_has_prefix(offsets, "monotonic"))
		return 0;
	seconds = strtoll(offsets + strlen("monotonic"), &nanoseconds, 10);
	return seconds * (int64_t)NS_PER_SECOND + strtoll(nanoseconds, NULL, 10);
}

static int open_polls(struct session *session)
{
	session->signal_fd = signals_open();
	session->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (session->signal_fd >= 0 && session->poll_fd < 0)
		return log_error(-errno,
				 "cannot wait for events (%m): raise the limit on open files");
	return MIN(session->signal_fd, 0);
}

static struct capture_options choose_capture(struct session *session)
{
	const struct session_options *options = &session->options;
	const unsigned gil_histograms = 1 << HISTOGRAM_GIL_WAIT | 1 << HISTOGRAM_GIL_HOLD;

	return (struct capture_options){
		.settings =
			{
				.histogram_unit_ns = options->histogram_unit_ns,
				.histograms = options->histograms,
				.include_idle = options->include_idle,
				.states = !options->histograms_only,
				.gil = !options->histograms_only ||
				       options->histograms & gil_histograms,
				.uprobes = options->uprobes,
				.stall_ns = options->stall_ns,
				.profile = options->sample_hz != 0,
				.timeline = options->on_span != NULL,
				.native_frames = options->native_frames,
				.kernel_frames = options->kernel_frames,
				.unwalked_stops = options->unwalked_stops,
			},
		.sample_hz = options->sample_hz,
		.gc = options->gc_spans,
		.on_record = records_handle,
		.context = session,
	};
}

static int open_capture(struct session *session)
{
	const struct targets *targets = &session->options.targets;
	struct capture_options capture = choose_capture(session);
	int error = targets_resolve(targets, &capture.settings);

	if (targets->pids) {
		capture.pids = (const int *)targets->pids->data;
		capture.pid_count = targets->pids->len;
	} else if (targets->command) {
		capture.pids = &session->launch.pid;
		capture.pid_count = 1;
	}
	session->launch.stdout_to_stderr = targets->command_stdout_to_stderr;
	if (!error && targets->command)
		error = launch_prepare(&session->launch, targets->command);
	if (!error)
		error = open_polls(session);
	if (!error)
		error = capture_open(&capture, &session->capture);
	if (!error)
		epoll_ctl(session->poll_fd, EPOLL_CTL_ADD, capture_fd(session->capture),
			  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
	return error;
}

static void note_listed(void *context, const struct thread_identity *identity)
{
	struct session *session = context;
	struct traced_thread *thread = registry_note_thread(&session->registry, identity);

	interpreters_notice(session, thread->process, identity);
}

static bool is_unseen(struct traced_thread *thread, void *unused)
{
	return !thread->seen_ns;
}

/* A listed thread that exited before the first snapshot was never traced. */
static void forget_unadopted(struct session *session)
{
	for (unsigned i = 0; i < session->registry.processes->len; i++) {
		const struct traced_process *process = session_process(session, i);

		for (unsigned j = 0; j < process->threads->len; j++) {
			struct traced_thread *thread = process->threads->pdata[j];

			if (!thread->identity.start_ns)
				registry_end_thread(&session->registry, thread, session->start_ns);
		}
	}
	registry_remove(&session->registry, is_unseen, NULL);
}

/* Interpreters are found first, so that the GIL is known from the first instant of the first
 * window. */
static int begin_tracing(struct session *session)
{
	const struct session_options *options = &session->options;
	int error;

	if (options->sample_hz || options->stall_ns) {
		if (options->native_frames != NATIVE_NEVER)
			session->native = native_new(capture_unwind_sink(session->capture));
		session->stacks = stack_table_new();
		session->resolver = resolver_new(session->stacks, session->native);
	}
	error = capture_list(session->capture, note_listed, session);
	if (error)
		return error;
	interpreters_update(session);

	session->start_ns = session->window_start_ns = session->snapshot_ns = session_now(session);
	error = capture_snapshot(session->capture, session->start_ns);
	if (error)
		return error;
	forget_unadopted(session);
	interpreters_update(session);
	records_walk_blocked(session);
	labels_refresh(session, true);
	error = announce_tracing(session);
	return error || !session->launch.pid ? error : launch_release(&session->launch);
}

int session_start(const struct session_options *options, struct session **result)
{
	struct session *session = g_new0(struct session, 1);
	int error;

	session->options = *options;
	if (!options->histogram_unit_ns)
		session->options.histogram_unit_ns = NS_PER_US;
	session->signal_fd = session->poll_fd = -1;
	session->clock_offset_ns = read_clock_offset();
	session->finder = python_finder_new();
	session->short_lived_creators = g_hash_table_new(NULL, NULL);
	registry_init(&session->registry);
	*result = session;
	error = open_capture(session);
	return error ? error : begin_tracing(session);
}

void session_detach(struct session *session)
{
	for (unsigned i = 0; i < session->registry.processes->len; i++)
		interpreters_release(session, session_process(session, i));
	g_clear_pointer(&session->resolver, resolver_free);
	g_clear_pointer(&session->native, native_free);
	g_clear_pointer(&session->capture, capture_close);
}

int session_finish(struct session *session, int error)
{
	struct launch launch = session->launch;

	session_detach(session);
	stack_table_free(session->stacks);
	registry_clear(&session->registry);
	g_clear_pointer(&session->walks, g_array_unref);
	python_finder_free(session->finder);
	g_hash_table_unref(session->short_lived_creators);
	launch_finish(&launch, session->signal_fd);
	close(session->poll_fd);
	close(session->signal_fd);
	g_free(session);
	return launch_exit_status(&launch, error);
}

/* Does whatever is due, and returns when to come back. */
static uint64_t keep_up(struct session *session)
{
	bool caught_up = capture_drain(session->capture);
	uint64_t looks_ns, due_ns, now;

	window_upkeep(session);
	looks_ns = interpreters_update(session);
	records_walk_blocked(session);
	due_ns = labels_update(session);
	due_ns = MIN(due_ns, looks_ns);
	if (session->options.targets.pids && !session->registry.live_threads)
		session->ended = true;
	now = session_now(session);
	if (!caught_up)
		return now;
	if (now < session->busy_until_ns || session->rewalk_wanted || session->snapshot_wanted)
		return MIN(due_ns, now + BUSY_TICK_NS);
	return MIN(due_ns, now + (session->resolver ? STACKS_TICK_NS : IDLE_TICK_NS));
}

/* Returns whether it was SIGQUIT. */
static bool handle_signal(struct session *session)
{
	struct signalfd_siginfo signal;

	if (read(session->signal_fd, &signal, sizeof(signal)) != sizeof(signal))
		return false;
	launch_forward(&session->launch, (int)signal.ssi_signo, signal.ssi_code);
	if (signal.ssi_signo == SIGCHLD)
		session->ended |= launch_reap(&session->launch);
	else if (signal.ssi_signo != SIGQUIT)
		session->ended = true;
	return signal.ssi_signo == SIGQUIT;
}

enum session_wake session_wait(struct session *session, uint64_t deadline_ns, int input_fd)
{
	for (;;) {
		struct pollfd fds[] = {
			{.fd = session->signal_fd, .events = POLLIN},
			{.fd = session->poll_fd, .events = POLLIN},
			{.fd = input_fd, .events = POLLIN},
		};
		uint64_t due_ns = keep_up(session), timeout_ns;
		struct timespec timeout;
		int ready;

		if (session->ended)
			return SESSION_ENDED;
		timeout_ns = sub_saturating(MIN(due_ns, deadline_ns), session_now(session));
		timeout = (struct timespec){(time_t)(timeout_ns / NS_PER_SECOND),
					    (long)(timeout_ns % NS_PER_SECOND)};
		ready = ppoll(fds, G_N_ELEMENTS(fds), &timeout, NULL);
		if (fds[1].revents)
			epoll_wait(session->poll_fd, &(struct epoll_event){0}, 1, 0);
		if (fds[0].revents && handle_signal(session))
			return SESSION_DUMP_ASKED;
		if (session->ended)
			return SESSION_ENDED;
		if (input_fd >= 0 && (fds[2].revents || ready < 0))
			return SESSION_INPUT;
		if (session_now(session) >= deadline_ns)
			return SESSION_DEADLINE;
	}
}

uint64_t session_start_ns(const struct session *session)
{
	return session->start_ns;
}

struct stack_table *session_stacks(const struct session *session)
{
	return session->stacks;
}

GHashTable *session_short_lived_creators(const struct session *session)
{
	return session->short_lived_creators;
}

uint32_t session_thread_stack(struct session *session, uint64_t thread_key)
{
	const struct traced_thread *thread = registry_thread(&session->registry, thread_key);

	if (!thread || thread->end_ns)
		return EMPTY_STACK;
	return resolver_walk_thread(session->resolver,
				    &(struct blocked_thread){
					    .image = thread->identity.image,
					    .tid = (int)thread->identity.tid,
					    .thread_pointer = thread->identity.thread_pointer,
				    });
}

const struct targets *session_targets(const struct session *session)
{
	return &session->options.targets;
}

GArray *session_pids(struct session *session)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(int));

	capture_drain(session->capture); /* threads come and go without waking the session */
	for (unsigned i = 0; i < session->registry.processes->len; i++)
		if (session_process(session, i)->live_threads)
			g_array_append_val(pids, session_process(session, i)->pid);
	return pids;
}
