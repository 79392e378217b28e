/* gilscope hist: the per-thread table and the histograms. */
#include "base/streams.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/run.h"
#include "report/hist_json.h"
#include "report/hist_text.h"

#define MIN_INTERVAL_NS NS_PER_MS

enum {
	OPTION_ON_CPU = 256,
	OPTION_UPROBES,
	OPTION_JSON
};

struct hist {
	struct session_options session;
	struct hist_format format;
	bool json;
	uint64_t duration_ns;
	uint64_t interval_ns;
	uint64_t count;
};

static const struct argp_option options[] = {
	{.doc = "Histograms (with none, the thread table and then on-CPU, off-CPU and GIL wait):",
	 .group = 1},
	{"oncpu", OPTION_ON_CPU, nullptr, 0, "time on CPU", 0},
	{"offcpu", 'O', nullptr, 0, "time off CPU", 0},
	{"run-queue", 'R', nullptr, 0, "waits for a CPU", 0},
	{"gil-wait", 'G', nullptr, 0, "waits for the GIL", 0},
	{"gil-hold", 'H', nullptr, 0, "holds of the GIL; implies --uprobes", 0},
	{.doc = "Output:", .group = 2},
	{"duration", 'd', "SECONDS", 0,
	 "stop after this long, and not only at Ctrl-C or the target's exit", 0},
	{"timestamp", 'T', nullptr, 0, "print the time of each report", 0},
	{"milliseconds", 'm', nullptr, 0, "buckets in milliseconds, not microseconds", 0},
	{"pids", 'P', nullptr, 0, "a histogram for each process", 0},
	{"tids", 'L', nullptr, 0, "a histogram for each thread", 0},
	{"include-idle", 'I', nullptr, 0, "count the idle task too, when there is no target", 0},
	{"extension", 'e', nullptr, 0, "print each histogram's average, total and count", 0},
	{"json", OPTION_JSON, nullptr, 0, "one JSON object a line, one line a report", 0},
	{"uprobes", OPTION_UPROBES, nullptr, 0, UPROBES_HELP, 0},
	{0},
};

static void parse_argument(struct hist *hist, const char *argument, const struct argp_state *state)
{
	if (state->arg_num == 1) {
		hist->count = options_number(state, "count", argument, UINT32_MAX);
		return;
	}
	hist->interval_ns = options_duration(state, "interval", argument, NS_PER_SECOND);
	if (hist->interval_ns < MIN_INTERVAL_NS)
		options_refuse(state, "interval '%s' is too short: give at least 0.001", argument);
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	static const int selectors[HISTOGRAM_COUNT] = {
		[HISTOGRAM_ON_CPU] = OPTION_ON_CPU, [HISTOGRAM_OFF_CPU] = 'O',
		[HISTOGRAM_RUN_QUEUE] = 'R',	    [HISTOGRAM_GIL_WAIT] = 'G',
		[HISTOGRAM_GIL_HOLD] = 'H',
	};
	struct hist *hist = state->input;

	for (int kind = 0; kind < HISTOGRAM_COUNT; kind++) {
		if (key == selectors[kind]) {
			hist->format.histograms |= 1 << kind;
			hist->session.uprobes |= kind == HISTOGRAM_GIL_HOLD;
			return 0;
		}
	}
	switch (key) {
	case 'd':
		hist->duration_ns = options_duration(state, "duration", argument, NS_PER_SECOND);
		return 0;
	case 'T':
		hist->format.timestamp = true;
		return 0;
	case 'm':
		hist->session.histogram_unit_ns = NS_PER_MS;
		return 0;
	case 'P':
		hist->format.per_process = true;
		return 0;
	case 'L':
		hist->format.per_thread = true;
		return 0;
	case 'I':
		hist->session.include_idle = true;
		return 0;
	case 'e':
		hist->format.extension = true;
		return 0;
	case OPTION_JSON:
		hist->json = true;
		return 0;
	case OPTION_UPROBES:
		hist->session.uprobes = true;
		return 0;
	case ARGP_KEY_ARG:
		if (state->arg_num > 1)
			return ARGP_ERR_UNKNOWN;
		parse_argument(hist, argument, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.args_doc = "[INTERVAL [COUNT]]",
	.doc = "Shows where each thread's time went, every INTERVAL seconds or once at the end.\v"
	       "Examples:\n"
	       "  gilscope -p 1234 1              a report every second\n"
	       "  gilscope -p 1234 -G -L -d 10    each thread's GIL waits over 10 seconds\n"
	       "  gilscope -p 1234 -f --json 5    a server and its workers, as JSON lines\n"
	       "  gilscope -- python3 job.py      one report when the command ends",
};

static int print_window(const struct window *window, void *context)
{
	const struct hist *hist = context;

	(hist->json ? hist_json_write : hist_text_write)(stdout, window->report, &hist->format);
	return streams_flush();
}

int hist_main(int argc, char **argv)
{
	struct hist hist = {.count = UINT64_MAX};
	const struct targets *targets = &hist.session.targets;
	struct session *session;
	int error;

	options_parse(&argp, argc, argv, &hist, &hist.session.targets);
	hist.format.table = !hist.format.histograms;
	if (hist.format.table)
		hist.format.histograms =
			1 << HISTOGRAM_ON_CPU | 1 << HISTOGRAM_OFF_CPU | 1 << HISTOGRAM_GIL_WAIT;
	hist.session.histograms = hist.format.histograms;
	hist.session.histograms_only = !hist.format.table && !hist.json;
	hist.session.per_thread_histograms = hist.format.per_thread;
	hist.session.include_idle &= !targets->pids && !targets->cgroup && !targets->command;

	error = session_start(&hist.session, &session);
	if (!error)
		error = run_windows(session, hist.duration_ns, hist.interval_ns, hist.count,
				    print_window, &hist);
	return session_finish(session, error);
}
