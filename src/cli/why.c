/* gilscope why: traces for a few seconds, then says what is wrong and what to do. */
#include "base/log.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/run.h"
#include "cli/verdict.h"
#include "target/targets.h"

#define DEFAULT_DURATION_NS (10 * NS_PER_SECOND)
/* Enough samples to rank functions in a run of one second, and out of step with 5 ms turns. */
#define SAMPLE_HZ 499

enum {
	OPTION_EXACT = 256,
};

struct why {
	bool exact;
	uint64_t duration_ns;
	struct verdict verdict;
};

static const struct argp_option options[] = {
	{"duration", 'd', "SECONDS", 0,
	 "trace for this long (10; with -- COMMAND, until it ends). Ctrl-C ends sooner", 0},
	{"exact", OPTION_EXACT, nullptr, 0, EXACT_HELP, 0},
	{0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct why *why = state->input;

	switch (key) {
	case 'd':
		why->duration_ns = options_duration(state, "duration", argument, NS_PER_SECOND);
		return 0;
	case OPTION_EXACT:
		why->exact = true;
		return 0;
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &why->verdict;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.children = verdict_argp_children,
	.doc = "Says where a process's time goes, what its threads wait for, which code is at "
	       "fault, and what to do.\v"
	       "Examples:\n"
	       "  gilscope why -p 1234                   ten seconds of it and its workers\n"
	       "  gilscope why --name celery -o a.html   and a report to share\n"
	       "  gilscope why -p 1234 -o run.gilscope   and a recording, for report or diff\n"
	       "  gilscope why -- python3 job.py         a whole run of a command",
};

static int trace(struct why *why, const struct session_options *wanted)
{
	struct session *session;
	struct window window = {};
	int error = session_start(wanted, &session);

	if (!error) {
		run_until(session, run_end_ns(session, why->duration_ns));
		error = session_take(session, true, &window);
	}
	if (!error) {
		session_detach(session);
		error = verdict_give(&why->verdict, window.profile);
	}
	window_clear(&window);
	return session_finish(session, error);
}

int why_main(int argc, char **argv)
{
	struct session_options wanted = {.targets.follow = true,
					 .sample_hz = SAMPLE_HZ,
					 .native_frames = NATIVE_FOR_C_THREADS};
	struct why why = {};
	struct outputs *outputs = &why.verdict.outputs;
	int status = EXIT_FAILURE;

	options_parse(&argp, argc, argv, &why, &wanted.targets);
	if (!why.duration_ns && !wanted.targets.command)
		why.duration_ns = DEFAULT_DURATION_NS;
	wanted.exact = why.exact;
	wanted.targets.command_stdout_to_stderr = why.verdict.json;
	if (!outputs_open(outputs)) {
		outputs_ask_session(outputs, &wanted);
		status = trace(&why, &wanted);
	}
	outputs_clear(outputs);
	return verdict_status(&why.verdict, status);
}
