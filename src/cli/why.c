/* gilscope why: traces for a few seconds, then says what is wrong and what to do. */
#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/outputs.h"
#include "cli/run.h"
#include "report/why_json.h"
#include "report/why_text.h"
#include "target/targets.h"
#include "target/tasks.h"

#define DEFAULT_DURATION_NS (10 * NS_PER_SECOND)
/* Enough samples to rank functions in a run of one second, and out of step with 5 ms turns. */
#define SAMPLE_HZ 499

enum {
	OPTION_JSON = 256
};

struct why {
	const struct targets *targets;
	uint64_t duration_ns;
	bool json;
	struct outputs outputs;
};

static const struct argp_option options[] = {
	{"duration", 'd', "SECONDS", 0,
	 "trace for this long (10; with -- COMMAND, until it ends). Ctrl-C ends sooner", 0},
	{"json", OPTION_JSON, NULL, 0, "every finding, in one JSON object", 0},
	{0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct why *why = state->input;

	switch (key) {
	case 'd':
		why->duration_ns = options_duration(state, "duration", argument, NS_PER_SECOND);
		return 0;
	case OPTION_JSON:
		why->json = true;
		return 0;
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &why->outputs;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.children = outputs_argp_children,
	.doc = "Says whether the GIL is slowing a process down, which code is at fault, and what "
	       "to do.\v"
	       "Examples:\n"
	       "  gilscope why -p 1234              ten seconds of a running process\n"
	       "  gilscope why -p 1234 -f -d 60     a minute of a server and its workers\n"
	       "  gilscope why -- python3 job.py    a whole run of a command",
};

static bool has_untraced_children(const struct targets *targets)
{
	g_autoptr(GArray) descendants = NULL;

	if (!targets->pids || targets->pids->len > 1 || targets->follow)
		return false;
	descendants = targets_descendants(g_array_index(targets->pids, int, 0));
	return descendants->len;
}

static bool is_stopped(int pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	int tasks = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct task_status status;
	bool stopped;

	if (tasks < 0)
		return false;
	stopped = tasks_read(tasks, pid, &status) && g_ascii_toupper(status.state) == 'T';
	close(tasks);
	return stopped;
}

static char *find_obstacle(const struct report *report, bool has_children)
{
	for (unsigned i = 0; i < report->processes->len; i++) {
		const struct process_report *process = report->processes->pdata[i];
		bool python = process->gil != GIL_NOT_PYTHON;

		if (!python && has_children)
			return g_strdup_printf(
				"process %d is not Python, and its children were not traced",
				process->pid);
		if ((python || report->processes->len == 1) && !process->exited &&
		    is_stopped(process->pid))
			return g_strdup_printf("process %d is stopped, by a signal or a debugger",
					       process->pid);
	}
	return NULL;
}

static int print_diagnosis(const struct window *window, void *context)
{
	struct why *why = context;
	struct diagnosis *diagnosis = diagnosis_new(window->profile);
	bool has_children = has_untraced_children(why->targets);
	g_autofree char *obstacle = find_obstacle(diagnosis->report, has_children);
	int error;

	diagnosis->obstacle = obstacle;
	(why->json ? why_json_write : why_text_write)(stdout, diagnosis);
	error = run_flush();
	error = outputs_write(&why->outputs, window->profile, diagnosis) ?: error;
	diagnosis_free(diagnosis);
	/* The parent of a pre-fork server is healthy however its workers suffer. */
	if (!error && has_children && !obstacle)
		log_status(
			"Process %d has children, which were not traced: add -f to judge them too.",
			g_array_index(why->targets->pids, int, 0));
	return error;
}

int why_main(int argc, char **argv)
{
	struct session_options wanted = {.sample_hz = SAMPLE_HZ, .native_frames = NATIVE_NEVER};
	struct why why = {.targets = &wanted.targets};
	struct session *session;
	int error, status = EXIT_FAILURE;

	options_parse(&argp, argc, argv, &why, &wanted.targets);
	if (!why.duration_ns && !wanted.targets.command)
		why.duration_ns = DEFAULT_DURATION_NS;
	why.outputs.needs |= NEEDS_DIAGNOSIS;
	if (!outputs_open(&why.outputs)) {
		outputs_ask_session(&why.outputs, &wanted);
		error = session_start(&wanted, &session);
		if (!error)
			error = run_windows(session, why.duration_ns, 1, print_diagnosis, &why);
		status = session_finish(session, error);
	}
	outputs_clear(&why.outputs);
	return status;
}
