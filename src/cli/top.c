/* gilscope top: a live screen. */
#include <curses.h>
#include <signal.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/interval.h"
#include "live/session.h"
#include "screen/dashboard.h"
#include "screen/terminal.h"

/* So that a flood of input cannot keep the tracer from its own work. */
#define MAX_KEYS_AT_ONCE 256

enum {
	OPTION_APP = 256,
	OPTION_EXACT,
};

struct top {
	struct session_options options;
	uint64_t interval_ns;
	GPtrArray *apps;
	struct session *session;
	struct terminal *terminal;
	struct dashboard *dashboard;
};

static const struct argp_option options[] = {
	{"app", OPTION_APP, "NAME", 0, APP_HELP, 1},
	{"exact", OPTION_EXACT, nullptr, 0, EXACT_HELP, 1},
	{0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct top *top = state->input;

	if (key == OPTION_APP) {
		options_add_app(state, &top->apps, argument);
		return 0;
	}
	if (key == OPTION_EXACT) {
		top->options.exact = true;
		return 0;
	}
	if (key != ARGP_KEY_ARG)
		return ARGP_ERR_UNKNOWN;
	return interval_parse(state, argument, &top->interval_ns);
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.args_doc = "[INTERVAL]",
	.doc = "Shows each thread's states, the hot functions, waits by cause, blocked event loops "
	       "and "
	       "the code that makes threads wait for the GIL, refreshed every INTERVAL seconds "
	       "(1). "
	       "Press ? for the keys, and q to quit.\v"
	       "Examples:\n"
	       "  gilscope top -p 1234\n"
	       "  gilscope top -p 1234 -f 5       a server and its workers, every 5 seconds",
};

static uint32_t thread_stack(void *session, uint64_t thread_key)
{
	return session_thread_stack(session, thread_key);
}

static int take_window(struct top *top)
{
	struct window window;
	int error = session_take(top->session, false, &window);

	if (!error)
		dashboard_add(top->dashboard, window);
	return error;
}

static bool take_keys(struct top *top)
{
	int key;

	for (int i = 0; i < MAX_KEYS_AT_ONCE && (key = getch()) != ERR; i++)
		if (!dashboard_press(top->dashboard, key))
			return false;
	return terminal_tend(top->terminal);
}

static int refresh_until_end(struct top *top)
{
	uint64_t deadline_ns = session_start_ns(top->session) + top->interval_ns;
	int error = 0;

	while (!error) {
		if (terminal_is_writable(top->terminal))
			dashboard_draw(top->dashboard);
		if (session_wait(top->session, deadline_ns, terminal_input_fd(top->terminal)) ==
		    SESSION_ENDED)
			break;
		if (!take_keys(top)) {
			/* Quitting is Ctrl-C: the session passes it on to a launched command. */
			kill(getpid(), SIGINT);
			break;
		}
		if (clock_kernel_ns() >= deadline_ns) {
			deadline_ns = clock_kernel_ns() + top->interval_ns;
			error = take_window(top);
		}
	}
	return error;
}

static int show(struct top *top)
{
	int error = terminal_show(top->terminal);
	g_autoptr(GArray) pids = nullptr;

	if (error)
		return error;
	top->dashboard = dashboard_new(
		&(struct dashboard_source){top->interval_ns, session_stacks(top->session),
					   thread_stack, top->session, options_apps(top->apps)});
	error = refresh_until_end(top);
	dashboard_free(top->dashboard);
	pids = session_pids(top->session);
	if (top->options.targets.pids && !pids->len)
		log_status("The traced processes have exited.");
	return error;
}

int top_main(int argc, char **argv)
{
	struct top top = {
		.options = {.histograms = 1 << HISTOGRAM_GIL_WAIT,
			    .sample_hz = DEFAULT_SAMPLE_HZ,
			    .native_frames = NATIVE_NEVER},
		.interval_ns = NS_PER_SECOND,
	};
	int error, status = EXIT_FAILURE;

	options_parse(&argp, argc, argv, &top, &top.options.targets);
	if (terminal_open(&top.terminal))
		return status;
	if (!top.options.targets.command || !terminal_divert(top.terminal)) {
		error = session_start(&top.options, &top.session);
		if (!error)
			error = show(&top);
		terminal_hide(top.terminal);
		status = session_finish(top.session, error);
	}
	terminal_close(top.terminal);
	return status;
}
