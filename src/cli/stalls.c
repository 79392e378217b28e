/* gilscope stalls: each long GIL wait, as it happens. */
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/run.h"
#include "cli/saving.h"
#include "report/stall_log.h"

#define DEFAULT_MINIMUM_NS (50 * NS_PER_MS)
#define TICK_NS (100 * NS_PER_MS)
/* A window finds the waits that have not ended, counts losses and lets exited threads go. */
#define WINDOW_NS NS_PER_SECOND

enum {
	OPTION_MIN = 256,
	OPTION_JSON
};

struct stalls {
	struct session_options options;
	uint64_t duration_ns;
	bool json;
	struct flight_options saving;
	struct flight *flight; /* NULL without --save */
	struct session *session;
	struct stall_groups *groups;
	uint64_t ended;
	uint64_t longest_ns;
	bool saw_gil;
};

static const struct argp_option options[] = {
	{"min", OPTION_MIN, "DURATION", 0,
	 "report waits at least this long, such as 500us, 20ms or 2s (50ms)", 1},
	{"duration", 'd', "SECONDS", 0,
	 "stop after this long, and not only at Ctrl-C or the target's exit", 0},
	{"json", OPTION_JSON, NULL, 0, "one JSON object a line, one line a stall", 0},
	{0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct stalls *stalls = state->input;

	if (key == OPTION_MIN)
		stalls->options.stall_ns = options_duration(state, "--min", argument, NS_PER_MS);
	else if (key == 'd')
		stalls->duration_ns = options_duration(state, "duration", argument, NS_PER_SECOND);
	else if (key == OPTION_JSON)
		stalls->json = true;
	else if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &stalls->saving;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.children = saving_argp_children,
	.doc = "Reports each long wait for the GIL as it happens, with the stacks of the holder "
	       "and "
	       "of those who waited.\v"
	       "Examples:\n"
	       "  gilscope stalls -p 1234                 waits of 50 ms and more\n"
	       "  gilscope stalls -p 1234 -f --min 1s --json >> stalls.jsonl\n"
	       "  gilscope stalls -p 1234 --save spikes   and a recording of each\n"
	       "  gilscope stalls --min 10ms -- python3 job.py",
};

static void add_stall(void *context, const struct stall_report *stall)
{
	struct stalls *stalls = context;

	if (stall->of_loop) /* the log has no entry for these */
		return;
	stalls->ended += !stall->ongoing;
	stalls->longest_ns = MAX(stalls->longest_ns, stall->duration_ns);
	stall_groups_add(stalls->groups, stall, session_window_stacks(stalls->session),
			 session_now(stalls->session));
}

static void print_group(const struct stall_group *group, void *context)
{
	const struct stalls *stalls = context;
	struct stall_group entry = *group;

	entry.recording = stalls->flight ? flight_save(stalls->flight) : NULL;
	(stalls->json ? stall_log_write_json : stall_log_write)(stdout, &entry, group->stacks);
}

static void save_as_asked(const struct stalls *stalls)
{
	const char *path = flight_save(stalls->flight);

	if (path)
		(stalls->json ? stall_log_write_saved_json : stall_log_write_saved)(stdout, path);
}

static int print_due(struct stalls *stalls, bool last, bool save)
{
	struct window window;
	int error = session_take(stalls->session, last, &window);
	struct report *report;

	if (error)
		return error;
	report = window.report;
	stall_groups_tell(stalls->groups, report->end_ns, last, print_group, stalls);
	if (save)
		save_as_asked(stalls);
	for (unsigned i = 0; i < report->processes->len; i++)
		stalls->saw_gil |= gil_source_is_measured(
			((struct process_report *)report->processes->pdata[i])->gil);
	/* Folding sums the rows of a table, and costs no stall. */
	report->losses[LOSS_FOLDED_THREADS] = 0;
	(stalls->json ? stall_log_write_losses_json : stall_log_write_losses)(stdout, report);
	window_clear(&window);
	return run_flush();
}

static void print_summary(const struct stalls *stalls)
{
	struct figure minimum = text_duration(stalls->options.stall_ns);
	struct figure elapsed =
		text_duration(session_now(stalls->session) - session_start_ns(stalls->session));

	if (stalls->longest_ns)
		log_status("In %s, %s GIL wait%s of %s or more ended. The longest seen was %s.",
			   elapsed.text, text_count(stalls->ended).text, text_plural(stalls->ended),
			   minimum.text, text_duration(stalls->longest_ns).text);
	else if (stalls->saw_gil)
		log_status("No GIL wait reached %s in %s.", minimum.text, elapsed.text);
	else
		log_status("No traced process had a GIL that gilscope could watch.");
}

static int follow(struct stalls *stalls)
{
	struct session *session = stalls->session;
	uint64_t now = session_start_ns(session), window_ns = now + WINDOW_NS;
	uint64_t end_ns = stalls->duration_ns ? now + stalls->duration_ns : UINT64_MAX;
	bool last = false, save;
	int error = 0;

	while (!last && !error) {
		last = !run_until(session, MIN(end_ns, session_now(session) + TICK_NS));
		now = session_now(session);
		last |= now >= end_ns;
		save = signals_got_usr1();
		if (last || save || now >= MIN(window_ns, stall_groups_due_ns(stalls->groups))) {
			error = print_due(stalls, last, save);
			window_ns = now + WINDOW_NS;
		}
	}
	if (!error)
		print_summary(stalls);
	return error;
}

int stalls_main(int argc, char **argv)
{
	struct stalls stalls = {
		.options = {.on_stall = add_stall,
			    .stall_ns = DEFAULT_MINIMUM_NS,
			    .context = &stalls},
	};
	int error, status;

	options_parse(&argp, argc, argv, &stalls, &stalls.options.targets);
	if (saving_start(&stalls.saving, &stalls.options, &stalls.flight))
		return EXIT_FAILURE;
	stalls.groups = stall_groups_new();
	error = session_start(&stalls.options, &stalls.session);
	status = session_finish(stalls.session, error ?: follow(&stalls));
	stall_groups_free(stalls.groups);
	flight_free(stalls.flight);
	return status;
}
