/* gilscope dump: every thread's state and stack, now. */
#include "dump/dump.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"
#include "base/signals.h"
#include "base/streams.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "report/dump_json.h"
#include "report/dump_text.h"
#include "target/launch.h"

enum {
	OPTION_JSON = 256,
	OPTION_NATIVE,
};

struct dump_options {
	bool json;
	bool native;
};

static const struct argp_option options[] = {
	{"json", OPTION_JSON, nullptr, 0, "one JSON object on one line", 1},
	{"native", OPTION_NATIVE, nullptr, 0, "add the C, C++ and Rust frames of blocked threads",
	 1},
	{0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct dump_options *chosen = state->input;

	if (key == OPTION_JSON)
		chosen->json = true;
	else if (key == OPTION_NATIVE)
		chosen->native = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options = options,
	.parser = parse,
	.doc = "Prints every thread's stack, what it waits for and who holds that, and any "
	       "deadlock, without pausing the target.\v"
	       "Examples:\n"
	       "  gilscope dump -p 1234              one process, even a deadlocked one\n"
	       "  gilscope dump -p 1234 -f --json    a server and its workers\n"
	       "  gilscope dump                      every Python process\n"
	       "  gilscope dump -- python3 hangs.py  run it, and dump at each Ctrl-\\",
};

static int print_dump(const struct targets *targets, struct dump_options chosen)
{
	struct dump *dump;
	int error = dump_targets(targets, chosen.native, &dump);

	if (error)
		return error;
	(chosen.json ? dump_json_write : dump_text_write)(stdout, dump);
	dump_free(dump);
	return streams_flush();
}

/* A signal that ends the command brings a dump too, since that is how a hang is usually ended. */
static int dump_at_signals(struct launch *launch, int signal_fd, struct dump_options chosen)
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
		error = print_dump(&(struct targets){.pids = pids, .follow = true}, chosen);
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

static int run_command(char **command, struct dump_options chosen)
{
	struct launch launch = {.dump_at_signals = true};
	int error = launch_prepare(&launch, command), signal_fd;

	if (error)
		return EXIT_FAILURE;
	signal_fd = signals_open();
	error = MIN(signal_fd, 0) ?: launch_release(&launch) ?: dump_at_signals(&launch, signal_fd, chosen);
	launch_finish(&launch, signal_fd);
	return launch_exit_status(&launch, error);
}

int dump_main(int argc, char **argv)
{
	struct targets targets = {};
	struct dump_options chosen = {};

	options_parse(&argp, argc, argv, &chosen, &targets);
	if (targets.command)
		return run_command(targets.command, chosen);
	return print_dump(&targets, chosen) ? EXIT_FAILURE : EXIT_SUCCESS;
}
