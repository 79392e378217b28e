/* gilscope dump: every thread's state and stack, now. */
#include "dump/dump.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"
#include "base/signals.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/run.h"
#include "report/dump_json.h"
#include "report/dump_text.h"
#include "target/launch.h"

#define OPTION_JSON 256

static const struct argp_option options[] = {
	{"json", OPTION_JSON, NULL, 0, "one JSON object on one line", 1},
	{0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	if (key != OPTION_JSON)
		return ARGP_ERR_UNKNOWN;
	*(bool *)state->input = true;
	return 0;
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.doc = "Prints every thread's state and stack, and who holds and wants the GIL, without "
	       "pausing the target.\v"
	       "Examples:\n"
	       "  gilscope dump -p 1234              one process, even a deadlocked one\n"
	       "  gilscope dump -p 1234 -f --json    a server and its workers\n"
	       "  gilscope dump                      every Python process\n"
	       "  gilscope dump -- python3 hangs.py  run it, and dump at each Ctrl-\\",
};

static int print_dump(const struct targets *targets, bool json)
{
	struct dump *dump;
	int error = dump_targets(targets, &dump);

	if (error)
		return error;
	(json ? dump_json_write : dump_text_write)(stdout, dump);
	dump_free(dump);
	return run_flush();
}

/* A signal that ends the command brings a dump too, since that is how a hang is usually ended. */
static int dump_at_signals(struct launch *launch, int signal_fd, bool json)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int));
	struct signalfd_siginfo signal;
	bool dumped = false;
	int error = 0;

	g_array_append_val(pids, launch->pid);
	log_status("Started %s (pid %d). Hit Ctrl-\\ for a dump, or Ctrl-C to dump and end it.",
		   launch->command[0], launch->pid);
	while (!error && read(signal_fd, &signal, sizeof(signal)) > 0 && !launch_reap(launch)) {
		if (signal.ssi_signo == SIGCHLD)
			continue;
		error = print_dump(&(struct targets){.pids = pids, .follow = true}, json);
		if (error == -ESRCH) /* the terminal's signal was quicker */
			error = 0;
		else
			dumped = true;
		launch_forward(launch, (int)signal.ssi_signo, signal.ssi_code);
	}
	if (!dumped)
		log_status("%s ended before a dump was taken.", launch->command[0]);
	return error;
}

static int run_command(char **command, bool json)
{
	struct launch launch = {0};
	int error = launch_prepare(&launch, command), signal_fd;

	if (error)
		return EXIT_FAILURE;
	signal_fd = signals_open();
	error = MIN(signal_fd, 0) ?: launch_release(&launch) ?: dump_at_signals(&launch, signal_fd, json);
	launch_finish(&launch, signal_fd);
	return error && !launch.failed ? EXIT_FAILURE : launch.status;
}

int dump_main(int argc, char **argv)
{
	struct targets targets = {0};
	bool json = false;

	options_parse(&argp, argc, argv, &json, &targets);
	if (targets.command)
		return run_command(targets.command, json);
	return print_dump(&targets, json) ? EXIT_FAILURE : EXIT_SUCCESS;
}
