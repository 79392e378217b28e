/* gilscope stalls: each long GIL wait or blocked event loop, as it happens. */
#include "base/log.h"
#include "base/signals.h"
#include "base/streams.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/run.h"
#include "cli/saving.h"
#include "model/sums.h"
#include "report/stall_json.h"
#include "report/stall_log.h"

#define DEFAULT_MINIMUM_NS (50 * NS_PER_MS)
#define TICK_NS (100 * NS_PER_MS)
/* A window finds the waits that have not ended, counts losses and lets exited threads go. */
#define WINDOW_NS NS_PER_SECOND

enum {
	OPTION_MIN = 256,
	OPTION_JSON,
	OPTION_APP,
	OPTION_EXACT,
};

struct stalls {
	struct session_options options;
	uint64_t duration_ns;
	bool json;
	struct flight_options saving;
	struct flight *flight; /* nullptr without --save */
	GPtrArray *apps;
	struct session *session;
	struct stall_groups *groups;
	struct stall_totals *totals;
	struct pauses *pauses;

	/* Of the window that is being printed. */
	struct origins *origins; /* of the groups' stacks; nullptr until one is printed */
	uint64_t dropped;	 /* entries that stdout had no room for */
	bool last;

	uint64_t unprinted[LOSS_COUNT];
	uint64_t ended_waits;
	uint64_t ended_steps;
	uint64_t longest_ns;
	uint64_t stopped_ns;
	uint64_t unwatched_ns;
	bool saw_gil;
};

static const struct argp_option options[] = {
	{"min", OPTION_MIN, "DURATION", 0,
	 "report stalls at least this long, such as 500us, 20ms or 2s (50ms)", 1},
	{"duration", 'd', "SECONDS", 0,
	 "stop after this long, and not only at Ctrl-C or the target's exit", 0},
	{"json", OPTION_JSON, nullptr, 0, "one JSON object a line, one line a stall", 0},
	{"app", OPTION_APP, "NAME", 0, APP_HELP, 0},
	{"exact", OPTION_EXACT, nullptr, 0, "with --save, " EXACT_HELP, 0},
	{0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct stalls *stalls = state->input;

	if (key == OPTION_MIN)
		stalls->options.stall_ns = options_duration(state, "--min", argument, NS_PER_MS);
	else if (key == 'd')
		stalls->duration_ns = options_duration(state, "duration", argument, NS_PER_SECOND);
	else if (key == OPTION_EXACT)
		stalls->options.exact = true;
	else if (key == OPTION_JSON)
		stalls->json = true;
	else if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &stalls->saving;
	else if (key == OPTION_APP)
		options_add_app(state, &stalls->apps, argument);
	else if (key == ARGP_KEY_SUCCESS && stalls->options.exact && !stalls->saving.directory)
		options_refuse(state, "--exact is for the recordings: add --save DIR");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.children = saving_argp_children,
	.doc = "Reports each long wait for the GIL and each blocked event loop as it happens, with "
	       "the code that caused it. At exit it sums them by that code.\v"
	       "Examples:\n"
	       "  gilscope stalls -p 1234                 a server and its workers, 50 ms and "
	       "more\n"
	       "  gilscope stalls -p 1234 --min 1s --json >> stalls.jsonl\n"
	       "  gilscope stalls -p 1234 --save spikes   and a recording of each\n"
	       "  gilscope stalls --min 10ms -- python3 job.py",
};

static void add_stall(void *context, const struct stall_report *stall)
{
	struct stalls *stalls = context;

	*(stall->of_loop ? &stalls->ended_steps : &stalls->ended_waits) += !stall->ongoing;
	stalls->longest_ns = MAX(stalls->longest_ns, stall->duration_ns);
	stall_groups_add(stalls->groups, stall, session_window_stacks(stalls->session),
			 clock_kernel_ns());
}

/* Waiting for a slow reader would keep the tracer from finding new interpreters. */
static bool has_room(struct stalls *stalls)
{
	bool full = !stalls->last && run_output_is_full();

	stalls->dropped += full;
	return !full;
}

static void print_group(const struct stall_group *group, void *context)
{
	struct stalls *stalls = context;
	const char *recording = stalls->flight ? flight_save(stalls->flight) : nullptr;
	bool repeat = false;

	if (!stalls->origins)
		stalls->origins = origins_new(group->stacks, options_apps(stalls->apps));
	if (!group->first->ongoing || stalls->last)
		repeat = stall_totals_add(stalls->totals, group, stalls->origins);
	if (!has_room(stalls))
		return;
	if (stalls->json)
		stall_json_write(stdout, group, recording);
	else
		stall_log_write(stdout, group, stalls->origins, repeat, recording);
}

static void print_pause(const struct pause *pause, void *context)
{
	struct stalls *stalls = context;

	if (!pause->ongoing)
		stalls->stopped_ns += pause->stopped_ns;
	if (has_room(stalls))
		(stalls->json ? stall_json_write_pause : stall_log_write_pause)(stdout, pause);
}

/* Losses that there is no room to print are carried over to the next window. */
static void print_losses(struct stalls *stalls, struct report *report)
{
	stalls->unwatched_ns += report->losses[LOSS_GIL_GAP_NS];
	/* These change a thread's totals, which `stalls` does not print. */
	report->losses[LOSS_FOLDED_THREADS] = 0;
	report->losses[LOSS_STATE_CORRECTION_NS] = 0;
	report->losses[LOSS_BLAME_CORRECTION_NS] = 0;
	report->losses[LOSS_EVENTS] += stalls->dropped;
	stalls->dropped = 0;
	sums_add_losses(stalls->unprinted, report->losses);
	if (!stalls->last && run_output_is_full())
		return;
	memcpy(report->losses, stalls->unprinted, sizeof(report->losses));
	memset(stalls->unprinted, 0, sizeof(stalls->unprinted));
	(stalls->json ? stall_json_write_losses : stall_log_write_losses)(stdout, report);
}

static void save_as_asked(const struct stalls *stalls)
{
	const char *path = flight_save(stalls->flight);

	if (path)
		(stalls->json ? stall_json_write_saved : stall_log_write_saved)(stdout, path);
}

static int print_due(struct stalls *stalls, bool last, bool save)
{
	struct window window;
	int error = session_take(stalls->session, last, &window);
	struct report *report;

	if (error)
		return error;
	report = window.report;
	stalls->last = last;
	pauses_add(stalls->pauses, report, last, print_pause, stalls);
	stall_groups_report(stalls->groups, report->end_ns, last, print_group, stalls);
	g_clear_pointer(&stalls->origins, origins_free);
	if (save)
		save_as_asked(stalls);
	for (unsigned i = 0; i < report->processes->len; i++)
		stalls->saw_gil |= gil_source_is_measured(
			((struct process_report *)report->processes->pdata[i])->gil);
	print_losses(stalls, report);
	window_clear(&window);
	return streams_flush();
}

static char *describe_ended(const struct stalls *stalls)
{
	uint64_t waits = stalls->ended_waits, steps = stalls->ended_steps;
	GString *text = g_string_new(waits || steps ? "" : "no stall");

	if (waits)
		g_string_printf(text, "%s GIL wait%s", text_count(waits).text, text_plural(waits));
	if (steps)
		g_string_append_printf(text, "%s%s event loop step%s", waits ? " and " : "",
				       text_count(steps).text, text_plural(steps));
	return g_string_free(text, FALSE);
}

static void print_summary(const struct stalls *stalls)
{
	struct figure minimum = text_duration(stalls->options.stall_ns);
	struct figure elapsed =
		text_duration(clock_kernel_ns() - session_start_ns(stalls->session));
	g_autofree char *ended = describe_ended(stalls);

	if (stalls->longest_ns)
		log_status("In %s, %s of %s or more ended. The longest seen was %s.", elapsed.text,
			   ended, minimum.text, text_duration(stalls->longest_ns).text);
	else if (stalls->saw_gil && stalls->unwatched_ns < stalls->options.stall_ns)
		log_status("No GIL wait reached %s in %s, and no step of an event loop did.",
			   minimum.text, elapsed.text);
	else if (!stalls->saw_gil)
		log_status(
			"No event loop's step reached %s in %s. No traced process had a GIL that "
			"gilscope could watch.",
			minimum.text, elapsed.text);
	stall_log_write_totals(stderr, stalls->totals);
	if (stalls->stopped_ns)
		log_status("Traced processes were stopped or frozen for %s, which is in no stall.",
			   text_duration(stalls->stopped_ns).text);
	if (stalls->unwatched_ns >= stalls->options.stall_ns)
		log_status("The GIL was not watched for %s of thread time, so %s.",
			   text_duration(stalls->unwatched_ns).text,
			   stalls->longest_ns ? "there may have been more stalls"
					      : "a stall may have been missed");
}

static int follow(struct stalls *stalls)
{
	struct session *session = stalls->session;
	uint64_t now = session_start_ns(session), window_ns = now + WINDOW_NS;
	uint64_t end_ns = run_end_ns(session, stalls->duration_ns);
	bool last = false, save;
	int error = 0;

	while (!last && !error) {
		last = !run_until(session, MIN(end_ns, clock_kernel_ns() + TICK_NS));
		now = clock_kernel_ns();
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
		.options = {.targets.follow = true,
			    .on_stall = add_stall,
			    .stall_ns = DEFAULT_MINIMUM_NS,
			    .context = &stalls},
	};
	int error, status;

	options_parse(&argp, argc, argv, &stalls, &stalls.options.targets);
	if (saving_start(&stalls.saving, &stalls.options, &stalls.flight))
		return EXIT_FAILURE;
	stalls.groups = stall_groups_new();
	stalls.totals = stall_totals_new();
	stalls.pauses = pauses_new(stalls.options.stall_ns);
	error = session_start(&stalls.options, &stalls.session);
	status = session_finish(stalls.session, error ?: follow(&stalls));
	stall_groups_free(stalls.groups);
	flight_free(stalls.flight);
	stall_totals_free(stalls.totals);
	pauses_free(stalls.pauses);
	return status;
}
