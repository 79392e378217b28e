/* Starts and ends a run, and in between waits for records, signals and deadlines. */
#include "live/session.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"
#include "base/signals.h"
#include "live/announce.h"
#include "live/records.h"
#include "live/stack_ids.h"
#include "live/upkeep.h"
#include "target/launch.h"
#include "target/targets.h"

struct session {
	struct tracer tracer;
	struct upkeep upkeep;
	struct account *account;
	struct launch launch;
	int poll_fd;
	int signal_fd;
	bool ended;
	int error; /* of the event loop, which the next session_take() returns */
};

static int open_polls(struct session *session)
{
	session->signal_fd = signals_open();
	session->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (session->signal_fd >= 0 && session->poll_fd < 0)
		return log_failure(-errno, "close some files", "cannot wait for events");
	return MIN(session->signal_fd, 0);
}

static int open_capture(struct session *session)
{
	const struct targets *targets = &session->tracer.options.targets;
	struct capture_options capture = session_options_capture(&session->tracer.options);
	int error = targets_resolve(targets, &capture.settings);

	capture.on_record = records_handle;
	capture.context = &session->tracer;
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
		error = capture_open(&capture, &session->tracer.capture);
	if (!error &&
	    epoll_ctl(session->poll_fd, EPOLL_CTL_ADD, capture_fd(session->tracer.capture),
		      &(struct epoll_event){.events = EPOLLIN | EPOLLET}))
		return log_failure(-errno, "raise fs.epoll.max_user_watches, or free some memory",
				   "cannot wait for events");
	return error;
}

static int begin_tracing(struct session *session)
{
	struct tracer *tracer = &session->tracer;
	int error = upkeep_begin(&session->upkeep, tracer);

	if (!error)
		error = announce_tracing(tracer, session->upkeep.finder, session->launch.pid);
	tracer->command_is_held = false;
	return error || !session->launch.pid ? error : launch_release(&session->launch);
}

static void deliver_event(void *context, const struct trace_event *event)
{
	struct session *session = context;
	const struct session_options *options = &session->tracer.options;

	if (options->on_event)
		options->on_event(options->event_context, event);
	account_add(session->account, event);
}

int session_start(const struct session_options *options, struct session **result)
{
	struct session *session = g_new0(struct session, 1);
	int error;

	session->tracer.options = *options;
	if (!options->histogram_unit_ns)
		session->tracer.options.histogram_unit_ns = NS_PER_US;
	session->signal_fd = session->poll_fd = -1;
	session->tracer.options.timeline |= options->on_span != nullptr;
	session->tracer.command_is_held = options->targets.command != nullptr;
	session->tracer.emitter = emitter_new(deliver_event, session);
	session->account = account_new(&(struct account_options){
		.per_thread_histograms = options->per_thread_histograms,
		.on_span = options->on_span,
		.on_stall = options->on_stall,
		.context = options->context,
	});
	registry_init(&session->tracer.registry);
	*result = session;
	error = open_capture(session);
	return error ? error : begin_tracing(session);
}

void session_detach(struct session *session)
{
	upkeep_release_targets(&session->upkeep, &session->tracer);
	g_clear_pointer(&session->tracer.capture, capture_close);
}

int session_finish(struct session *session, int error)
{
	struct launch launch = session->launch;

	session_detach(session);
	account_free(session->account);
	emitter_free(session->tracer.emitter);
	registry_clear(&session->tracer.registry);
	launch_finish(&launch, session->signal_fd);
	close(session->poll_fd);
	close(session->signal_fd);
	g_free(session);
	return launch_exit_status(&launch, error);
}

int session_take(struct session *session, bool last, struct window *window)
{
	int error = session->error ?: upkeep_end_segment(&session->upkeep, &session->tracer, last);

	if (error)
		return error;
	if (last) /* makes room for the views */
		upkeep_release_targets(&session->upkeep, &session->tracer);
	*window = account_take(session->account);
	if (!last)
		upkeep_begin_segment(&session->upkeep, &session->tracer);
	return 0;
}

/* Does whatever is due, and returns when to come back. */
static uint64_t keep_up(struct session *session)
{
	struct tracer *tracer = &session->tracer;
	uint64_t due_ns = 0;

	session->error = session->error ?: upkeep_run(&session->upkeep, tracer, &due_ns);
	if (session->error || (tracer->options.targets.pids && !tracer->registry.live_threads))
		session->ended = true;
	return due_ns;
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
		timeout_ns = sub_saturating(MIN(due_ns, deadline_ns), clock_kernel_ns());
		timeout = (struct timespec){(time_t)(timeout_ns / NS_PER_SECOND),
					    (long)(timeout_ns % NS_PER_SECOND)};
		ready = ppoll(fds, G_N_ELEMENTS(fds), &timeout, nullptr);
		if (fds[1].revents)
			epoll_wait(session->poll_fd, &(struct epoll_event){}, 1, 0);
		if (fds[0].revents && handle_signal(session))
			return SESSION_DUMP_ASKED;
		if (session->ended)
			return SESSION_ENDED;
		if (input_fd >= 0 && (fds[2].revents || ready < 0))
			return SESSION_INPUT;
		if (clock_kernel_ns() >= deadline_ns)
			return SESSION_DEADLINE;
	}
}

uint64_t session_start_ns(const struct session *session)
{
	return session->tracer.start_ns;
}

const struct stack_table *session_window_stacks(const struct session *session)
{
	return account_stacks(session->account);
}

const struct stack_table *session_stacks(const struct session *session)
{
	return session->tracer.stack_ids ? session->tracer.stack_ids->stacks : nullptr;
}

GHashTable *session_short_lived_creators(const struct session *session)
{
	return stack_ids_short_lived_creators(session->tracer.stack_ids);
}

uint32_t session_thread_stack(struct session *session, uint64_t thread_key)
{
	const struct traced_thread *thread = registry_thread(&session->tracer.registry, thread_key);

	return thread && !thread->end_ns ? stack_ids_walk(session->tracer.stack_ids, thread)
					 : EMPTY_STACK;
}

struct session_progress session_progress(const struct session *session)
{
	const struct tracer *tracer = &session->tracer;
	struct session_progress progress = {.stacks = tracer->stack_ids->defined};

	for (int loss = 0; loss < LOSS_COUNT; loss++)
		progress.losses += loss_is_time(loss) ? 0 : capture_losses(tracer->capture, loss);
	return progress;
}

const struct targets *session_targets(const struct session *session)
{
	return &session->tracer.options.targets;
}

GArray *session_pids(struct session *session)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(int));

	capture_drain(session->tracer.capture); /* threads come and go without waking the session */
	for (unsigned i = 0; i < tracer_process_count(&session->tracer); i++)
		if (tracer_process(&session->tracer, i)->live_threads)
			g_array_append_val(pids, tracer_process(&session->tracer, i)->pid);
	return pids;
}
