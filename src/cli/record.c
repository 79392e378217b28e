/* gilscope record: stacks and timelines, written to files when the run ends. */
#include <stdio.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/outputs.h"
#include "cli/run.h"

#define HIGHEST_SAMPLE_HZ 10000
#define MAX_MARKERS 2000000
#define PROGRESS_GAP_NS (250 * NS_PER_MS)

enum {
	OPTION_VIEW = 256,
	OPTION_FORMAT,
	OPTION_NATIVE,
	OPTION_KERNEL,
	OPTION_UPROBES,
	OPTION_GC,
	OPTION_CPU_DELTA,
	OPTION_MAX_MARKERS
};

struct record {
	struct session_options session;
	struct outputs outputs;
	const char *format_name;
	GPtrArray *paths;
	uint64_t duration_ns;
};

static const struct argp_option options[] = {
	{.doc = "Recording:", .group = 1},
	{"duration", 'd', "SECONDS", 0,
	 "stop after this long, and not only at Ctrl-C or the target's exit", 0},
	{"frequency", 'F', "HZ", 0, "sample running threads this often (99)", 0},
	{"native", OPTION_NATIVE, NULL, 0,
	 "add C, C++ and Rust frames; the default for a process that is not Python", 0},
	{"kernel", OPTION_KERNEL, NULL, 0, "add kernel frames", 0},
	{"gc", OPTION_GC, NULL, 0,
	 "put each garbage collection on the timeline, through a hardware watchpoint", 0},
	{"uprobes", OPTION_UPROBES, NULL, 0, UPROBES_HELP, 0},
	{.doc = "Output:", .group = 2},
	{"output", 'o', "FILE", 0,
	 "write FILE, in the format that its name ends in: .folded, .json or .json.gz (Firefox "
	 "Profiler), "
	 ".pb.gz (pprof), .pstats. Repeat it for several; - is folded stacks on stdout",
	 0},
	{"format", OPTION_FORMAT, "FORMAT", 0, "folded, gecko, pprof or pstats, whatever the name",
	 0},
	{"view", OPTION_VIEW, "VIEW", 0,
	 "wall (default), cpu, offcpu, gil-wait, gil-blame (whose code made others wait) or "
	 "gil-held",
	 0},
	{"cpu-delta", OPTION_CPU_DELTA, NULL, 0,
	 "draw the timeline's tracks by CPU use, which leaves waits blank", 0},
	{"max-markers", OPTION_MAX_MARKERS, "N", 0,
	 "keep the N longest intervals on the timeline (" G_STRINGIFY(TIMELINE_DEFAULT_BUDGET) ")",
	 0},
	{0},
};

static enum view parse_view(const struct argp_state *state, char *name)
{
	for (int view = 0; view < VIEW_COUNT; view++)
		if (!g_ascii_strcasecmp(g_strdelimit(name, "_", '-'), view_name(view)))
			return view;
	options_refuse(state,
		       "unknown view '%s': use wall, cpu, offcpu, gil-wait, gil-blame or gil-held",
		       name);
}

static void choose_files(struct record *record, const struct argp_state *state)
{
	if (!record->paths->len)
		options_refuse(state,
			       "no output: add -o FILE, such as -o run.folded or -o run.json.gz");
	for (unsigned i = 0; i < record->paths->len; i++) {
		const char *path = record->paths->pdata[i];
		const struct format *format = record->format_name
						      ? outputs_format_named(record->format_name)
						      : outputs_format_of(path);
		unsigned first;

		if (!format && record->format_name)
			options_refuse(state,
				       "unknown format '%s': use folded, gecko, pprof or pstats",
				       record->format_name);
		if (!format)
			options_refuse(state,
				       "cannot tell the format of '%s': end the name in .folded, "
				       ".json, .json.gz, "
				       ".pb.gz or .pstats, or add --format",
				       path);
		g_ptr_array_find_with_equal_func(record->paths, path, g_str_equal, &first);
		if (first == i)
			outputs_add_file(&record->outputs, path, format);
	}
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct record *record = state->input;

	switch (key) {
	case 'd':
		record->duration_ns = options_duration(state, "duration", argument, NS_PER_SECOND);
		return 0;
	case 'F':
		record->session.sample_hz =
			options_number(state, "frequency", argument, HIGHEST_SAMPLE_HZ);
		return 0;
	case 'o':
		g_ptr_array_add(record->paths, strcmp(argument, "/dev/stdout") ? argument : "-");
		return 0;
	case OPTION_VIEW:
		record->outputs.view = parse_view(state, argument);
		return 0;
	case OPTION_FORMAT:
		record->format_name = argument;
		return 0;
	case OPTION_NATIVE:
		record->session.native_frames = NATIVE_ALWAYS;
		return 0;
	case OPTION_KERNEL:
		record->session.kernel_frames = true;
		return 0;
	case OPTION_UPROBES:
		record->session.uprobes = record->outputs.timeline_options.uprobes = true;
		return 0;
	case OPTION_GC:
		record->session.gc_spans = true;
		return 0;
	case OPTION_CPU_DELTA:
		record->outputs.timeline_options.cpu_delta = true;
		return 0;
	case OPTION_MAX_MARKERS:
		record->outputs.timeline_options.marker_budget =
			options_number(state, "marker budget", argument, MAX_MARKERS);
		return 0;
	case ARGP_KEY_SUCCESS:
		choose_files(record, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.args_doc = "-o FILE",
	.doc = "Records where threads spend their time, and whose code makes them wait for the "
	       "GIL.\v"
	       "Examples:\n"
	       "  gilscope record -p 1234 -d 30 --view gil-blame -o blame.folded\n"
	       "  gilscope record -p 1234 -d 10 -o run.json.gz -o run.pb.gz\n"
	       "  gilscope record --native -o job.folded -- python3 job.py",
};

static void print_progress(const struct session *session)
{
	struct session_progress progress = session_progress(session);

	fprintf(stderr,
		"\r%.1f s, %" G_GUINT64_FORMAT " stacks, %" G_GUINT64_FORMAT " lost\033[K\r",
		(double)(session_now(session) - session_start_ns(session)) / NS_PER_SECOND,
		progress.stacks, progress.losses);
}

static void wait_for_end(struct session *session, const struct record *record)
{
	uint64_t end_ns =
		record->duration_ns ? session_start_ns(session) + record->duration_ns : UINT64_MAX;

	if (!isatty(STDERR_FILENO)) {
		run_until(session, end_ns);
		return;
	}
	do
		print_progress(session);
	while (run_until(session, MIN(end_ns, session_now(session) + PROGRESS_GAP_NS)) &&
	       session_now(session) < end_ns);
	fputs("\r\033[K", stderr);
}

static int trace(struct record *record)
{
	struct session *session;
	struct window window = {0};
	int error = session_start(&record->session, &session);

	if (!error) {
		wait_for_end(session, record);
		error = session_take(session, true, &window);
	}
	if (!error) {
		session_detach(session);
		error = outputs_write(&record->outputs, window.profile, session_stacks(session));
	}
	window_clear(&window);
	return session_finish(session, error);
}

int record_main(int argc, char **argv)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new();
	struct record record = {
		.session = {.sample_hz = DEFAULT_SAMPLE_HZ, .native_frames = NATIVE_WITHOUT_PYTHON},
		.paths = paths,
	};
	int status = EXIT_FAILURE;

	options_parse(&argp, argc, argv, &record, &record.session.targets);
	if (!outputs_open(&record.outputs, &record.session))
		status = trace(&record);
	outputs_clear(&record.outputs);
	return status;
}
