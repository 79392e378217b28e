/* gilscope export: Prometheus metrics in a file, for node_exporter's textfile collector. */
#include <errno.h>

#include "base/log.h"
#include "base/output.h"
#include "cli/commands.h"
#include "cli/interval.h"
#include "cli/run.h"
#include "report/prometheus.h"

#define DEFAULT_INTERVAL_NS (15 * NS_PER_SECOND)
#define EXPIRY_INTERVALS 4
#define DEFAULT_MAX_PROCESSES 100
#define MAX_PROCESSES_LIMIT 10000
#define SUFFIX ".prom"

enum {
	OPTION_TEXTFILE = 256,
	OPTION_MAX_PROCESSES,
	OPTION_EXPIRE,
};

struct exporter {
	struct session_options session;
	const char *path;
	uint64_t interval_ns;
	struct counters_limits limits;
	struct counters *counters;
	struct exporter_status status;
};

static const struct argp_option options[] = {
	{"textfile", OPTION_TEXTFILE, "FILE", 0, "the file to keep up to date, named *" SUFFIX, 0},
	{"max-processes", OPTION_MAX_PROCESSES, "COUNT", 0,
	 "give this many processes series of their own, and sum the rest (100)", 0},
	{"expire", OPTION_EXPIRE, "DURATION", 0,
	 "drop a process this long after it exits (four intervals)", 0},
	{0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct exporter *exporter = state->input;

	switch (key) {
	case OPTION_TEXTFILE:
		exporter->path = argument;
		return 0;
	case OPTION_MAX_PROCESSES:
		exporter->limits.max_processes =
			options_number(state, "--max-processes", argument, MAX_PROCESSES_LIMIT);
		return 0;
	case OPTION_EXPIRE:
		exporter->limits.expiry_ns =
			options_duration(state, "--expire", argument, NS_PER_SECOND);
		return 0;
	case ARGP_KEY_ARG:
		return interval_parse(state, argument, &exporter->interval_ns);
	case ARGP_KEY_END:
		if (!exporter->path)
			options_refuse(state, "no file to write: add --textfile FILE" SUFFIX);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.args_doc = "--textfile FILE [INTERVAL]",
	.doc = "Keeps Prometheus metrics of each process's thread states, GIL waits and sleep by "
	       "reason in a file, "
	       "replaced every INTERVAL seconds (15). It opens no port.\v"
	       "Examples:\n"
	       "  gilscope export --textfile /var/lib/prometheus/node-exporter/gilscope.prom\n"
	       "  gilscope export -p 1234 -f --textfile api.prom 5",
};

static int write_file(const struct exporter *exporter)
{
	struct output *output;
	int error = output_open(exporter->path, &output);

	if (error)
		return error;
	output_make_public(output); /* node_exporter runs as another user */
	/* A pipe's slow reader misses only versions that a later one replaces. */
	if (!exporter->status.tracing || !output_is_full(output)) {
		prometheus_write(output_stream(output), exporter->counters, &exporter->status);
		error = (exporter->status.tracing ? output_commit_queued : output_commit)(output);
	}
	output_free(output);
	return error;
}

/* The counts are in memory, so the next file that can be written has them all. */
static int export_window(const struct window *window, void *context)
{
	struct exporter *exporter = context;
	int error;

	counters_add(exporter->counters, window->report);
	error = write_file(exporter);
	exporter->status.write_failures += error != 0;
	return error == -EPIPE ? error : 0;
}

static int export_until_end(struct exporter *exporter, struct session *session)
{
	struct window first;
	int error = session_take(session, false, &first);

	if (error)
		return error;
	/* A first file with counts near zero lets rate() see the whole run. */
	counters_add(exporter->counters, first.report);
	window_clear(&first);
	error = write_file(exporter);
	if (!error)
		error = run_windows(session, 0, exporter->interval_ns, UINT64_MAX, export_window,
				    exporter);
	exporter->status.tracing = false;
	return error ? error : write_file(exporter);
}

/* Refuses a bad path before a command is launched or a probe attached. */
static int check_path(const char *path)
{
	struct output *output;
	int error = output_open(path, &output);

	output_free(output);
	if (!error && !g_str_has_suffix(path, SUFFIX) && strcmp(path, "-") != 0)
		log_status("node_exporter will not read %s: its name must end in " SUFFIX ".",
			   path);
	return error;
}

int export_main(int argc, char **argv)
{
	struct exporter exporter = {
		.session.histograms = 1 << HISTOGRAM_GIL_WAIT,
		.session.sleep_reasons = true,
		.interval_ns = DEFAULT_INTERVAL_NS,
		.limits.max_processes = DEFAULT_MAX_PROCESSES,
		.status.tracing = true,
	};
	const struct targets *targets = &exporter.session.targets;
	g_autofree char *name = nullptr;
	struct session *session;
	int error;

	options_parse(&argp, argc, argv, &exporter, &exporter.session.targets);
	if (check_path(exporter.path))
		return EXIT_FAILURE;
	name = g_path_get_basename(exporter.path);
	exporter.status.name = name;
	if (!exporter.limits.expiry_ns)
		exporter.limits.expiry_ns = EXPIRY_INTERVALS * exporter.interval_ns;
	exporter.limits.pythons_only = !targets->pids && !targets->command;
	exporter.counters = counters_new(exporter.limits);

	error = session_start(&exporter.session, &session);
	if (!error)
		error = export_until_end(&exporter, session);
	counters_free(exporter.counters);
	return session_finish(session, error);
}
