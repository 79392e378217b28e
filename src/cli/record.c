/* gilscope record: stacks and timelines, written to files when the run ends. */
#include <stdio.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/outputs.h"
#include "cli/run.h"

#define MAX_SAMPLE_HZ 10000
#define TICK_NS (250 * NS_PER_MS)

enum {
	OPTION_NATIVE = 256,
	OPTION_KERNEL,
	OPTION_EXACT,
	OPTION_UPROBES,
	OPTION_GC,
};

struct record {
	struct session_options session;
	struct outputs outputs;
	uint64_t duration_ns;
};

static const struct argp_option options[] = {
	{.doc = "Recording:", .group = 1},
	{"duration", 'd', "SECONDS", 0,
	 "stop after this long, and not only at Ctrl-C or the target's exit", 0},
	{"frequency", 'F', "HZ", 0, "sample running threads this often (99)", 0},
	{"native", OPTION_NATIVE, nullptr, 0,
	 "add C, C++ and Rust frames; the default for a process that is not Python", 0},
	{"kernel", OPTION_KERNEL, nullptr, 0, "add kernel frames", 0},
	{"exact", OPTION_EXACT, nullptr, 0, EXACT_HELP, 0},
	{"gc", OPTION_GC, nullptr, 0,
	 "put each garbage collection on the timeline, through a hardware watchpoint", 0},
	{"uprobes", OPTION_UPROBES, nullptr, 0, UPROBES_HELP, 0},
	{0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct record *record = state->input;

	switch (key) {
	case 'd':
		record->duration_ns = options_duration(state, "duration", argument, NS_PER_SECOND);
		return 0;
	case 'F':
		record->session.sample_hz =
			options_number(state, "frequency", argument, MAX_SAMPLE_HZ);
		return 0;
	case OPTION_NATIVE:
		record->session.native_frames = NATIVE_ALWAYS;
		return 0;
	case OPTION_KERNEL:
		record->session.kernel_frames = true;
		return 0;
	case OPTION_EXACT:
		record->session.exact = true;
		return 0;
	case OPTION_UPROBES:
		record->session.uprobes = true;
		return 0;
	case OPTION_GC:
		record->session.gc_spans = true;
		return 0;
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &record->outputs;
		return 0;
	case ARGP_KEY_SUCCESS:
		if (!record->outputs.files->len)
			options_refuse(
				state,
				"no output: add -o FILE, such as -o run.gilscope or -o run.folded");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.children = outputs_argp_children,
	.args_doc = "-o FILE",
	.doc = "Records where threads spend their time, and whose code makes them wait.\v"
	       "Examples:\n"
	       "  gilscope record -p 1234 -d 30 -o run.gilscope -o flame.svg\n"
	       "  gilscope record -p 1234 -d 30 --view gil-blame -o blame.folded\n"
	       "  gilscope record -p 1234 -d 10 -o run.json.gz -o run.pb.gz\n"
	       "  gilscope record --native -o job.folded -- python3 job.py",
};

static void print_progress(const struct session *session)
{
	struct session_progress progress = session_progress(session);

	fprintf(stderr,
		"\r%.1f s, %" G_GUINT64_FORMAT " stacks, %" G_GUINT64_FORMAT " lost\033[K\r",
		(double)(clock_kernel_ns() - session_start_ns(session)) / NS_PER_SECOND,
		progress.stacks, progress.losses);
}

/* With nothing left to write to, a run without -d would burden the target for good. */
static void wait_for_end(struct session *session, const struct record *record)
{
	uint64_t end_ns = run_end_ns(session, record->duration_ns);
	bool shows_progress = isatty(STDERR_FILENO);

	do {
		if (shows_progress)
			print_progress(session);
	} while (run_until(session, MIN(end_ns, clock_kernel_ns() + TICK_NS)) &&
		 clock_kernel_ns() < end_ns && !outputs_have_all_failed(&record->outputs));
	if (shows_progress)
		fputs("\r\033[K", stderr);
}

static int trace(struct record *record)
{
	struct session *session;
	struct window window = {};
	int error = session_start(&record->session, &session);

	if (!error) {
		wait_for_end(session, record);
		error = session_take(session, true, &window);
	}
	if (!error) {
		session_detach(session);
		error = outputs_write(&record->outputs, window.profile, nullptr);
	}
	window_clear(&window);
	return session_finish(session, error);
}

int record_main(int argc, char **argv)
{
	struct record record = {
		.session = {.sample_hz = DEFAULT_SAMPLE_HZ, .native_frames = NATIVE_WITHOUT_PYTHON},
	};
	int status = EXIT_FAILURE;

	options_parse(&argp, argc, argv, &record, &record.session.targets);
	if (!outputs_open(&record.outputs)) {
		outputs_ask_session(&record.outputs, &record.session);
		status = trace(&record);
	}
	outputs_clear(&record.outputs);
	return status;
}
