#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/inherited.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/streams.h"
#include "cli/commands.h"
#include "cli/options.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{"why", why_main, "why it is slow, whose code is at fault, and what to do (start here)"},
	{"top", top_main, "a live screen of threads, the code they wait for, and their waits"},
	{"hist", hist_main, "where each thread's time goes, with histograms (the default)"},
	{"record", record_main,
	 "flame graphs, an HTML report, a timeline, or a recording for later"},
	{"report", report_main, "the verdict and any format from a recording, without root"},
	{"diff", diff_main, "what changed between two recordings, such as before and after a fix"},
	{"stalls", stalls_main, "each long GIL wait or blocked event loop, as it happens"},
	{"dump", dump_main, "every thread's stack and what it waits for, now; names deadlocks"},
	{"export", export_main, "Prometheus metrics in a file, for node_exporter"},
};

static void print_overview(void)
{
	puts("Usage: gilscope [SUBCOMMAND] [OPTION...] TARGET\n"
	     "Shows where each thread's time goes, what it waits for (the GIL, a lock, I/O, a\n"
	     "blocked event loop, a CPU), and whose code is to blame.\n");
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		printf("  %-8s%s\n", commands[i].name, commands[i].summary);
	puts("\nTARGET is -p PID[,PID...], --name REGEX, -c CGROUP, -- COMMAND [ARG...], or\n"
	     "nothing for every process.\n"
	     "`gilscope SUBCOMMAND --help` has its options and examples. Those of hist "
	     "follow.\n");
}

/*
 * Keeps an output file from becoming a closed stdout or stderr. A write to the stand-in still
 * fails, and a launched command still finds the descriptor closed.
 */
static void fill_closed_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close(fd);
}

static int run_command(int argc, char **argv)
{
	const char *first;

	if (argc > 2 && !strcmp(argv[1], "help")) {
		argv[1] = argv[2];
		argv[2] = "--help";
	}
	first = argc > 1 ? argv[1] : "";
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (!strcmp(first, commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	if (!strcmp(first, "help")) {
		first = argv[1] = "--help";
		argc = 2;
	}
	if (g_ascii_isalpha(first[0])) {
		log_error(0, "unknown command '%s'; see `gilscope --help`", first);
		return EXIT_USAGE;
	}
	if (!strcmp(first, "--help") || !strcmp(first, "-h"))
		print_overview();
	argv[0] = "hist";
	return hist_main(argc, argv);
}

int main(int argc, char **argv)
{
	int status, error;

	inherited_save();
	fill_closed_descriptors();
	memory_enforce_cap();
	status = run_command(argc, argv);
	error = streams_finish();
	return status ?: error ? EXIT_FAILURE : EXIT_SUCCESS;
}
