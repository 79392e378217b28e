#include "cli/options.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"

#define MAX_DURATION_NS (3650.0 * 86400 * NS_PER_SECOND)
#define MAX_PID (1 << 22)
#define RESERVED_PIDS 300 /* as in the kernel; only a young PID namespace has lower ones */

enum {
	OPTION_NO_FOLLOW = 1024,
	OPTION_NAME,
};

struct target_parser {
	struct targets *targets;
	bool follow_given;
};

static const struct argp_option target_options[] = {
	{.doc = "Target (with none, every process):", .group = -2},
	{"pid", 'p', "PID[,PID...]", 0, "trace these processes", 0},
	{"name", OPTION_NAME, "REGEX", 0,
	 "trace the processes whose command line matches now, as pgrep -f finds them", 0},
	{"follow", 'f', nullptr, 0,
	 "also trace the descendants, present and future (the default of why and stalls)", 0},
	{"no-follow", OPTION_NO_FOLLOW, nullptr, 0, "trace no descendants, not even a command's",
	 0},
	{"cgroup", 'c', "CGROUP", 0, "trace the processes in this cgroup (v2) and below it", 0},
	{"-- COMMAND [ARG...]", 0, nullptr, OPTION_DOC | OPTION_NO_USAGE,
	 "start a command, as the user who ran sudo, and follow it", 0},
	{0},
};

static const struct argp_option common_options[] = {
	{.doc = "Other:", .group = -1},
	{"verbose", 'v', nullptr, 0, "print libbpf's log and other details", 0},
	{"version", 'V', nullptr, 0, "print the version", 0},
	{"help", 'h', nullptr, 0, "print this help", 0},
	{0},
};

void options_refuse(const struct argp_state *state, const char *format, ...)
{
	g_autofree char *complaint = nullptr;
	va_list arguments;

	va_start(arguments, format);
	complaint = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	log_error(0, "%s; see `gilscope %s --help`", complaint, state->argv[0]);
	exit(EXIT_USAGE);
}

uint64_t options_duration(const struct argp_state *state, const char *what, const char *text,
			  uint64_t default_unit_ns)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{"ns", 1},
		{"us", NS_PER_US},
		{"µs", NS_PER_US},
		{"ms", NS_PER_MS},
		{"s", NS_PER_SECOND},
		{"m", 60 * NS_PER_SECOND},
		{"min", 60 * NS_PER_SECOND},
		{"h", 3600 * NS_PER_SECOND},
	};
	char *end;
	double value = g_ascii_strtod(text, &end);
	const char *suffix = end + strspn(end, " ");
	uint64_t unit_ns = *suffix ? 0 : default_unit_ns;

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (!g_ascii_strcasecmp(suffix, units[i].name))
			unit_ns = units[i].ns;
	value *= (double)unit_ns;
	if (!(value >= 1 && value <= MAX_DURATION_NS))
		options_refuse(state, "bad %s '%s': give a positive time, such as %s", what, text,
			       default_unit_ns == NS_PER_SECOND ? "0.5, 10 or 5m"
								: "500us, 50ms or 2s");
	return (uint64_t)(value + 0.5);
}

uint64_t options_number(const struct argp_state *state, const char *what, const char *text,
			uint64_t max)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(text, 10, 1, max, &number, nullptr))
		options_refuse(state,
			       "bad %s '%s': give a whole number from 1 to %" G_GUINT64_FORMAT,
			       what, text, max);
	return number;
}

/* White space separates too, so that "$(pgrep ...)" and "$(pidof ...)" work. */
static void add_pids(const struct argp_state *state, struct targets *targets, const char *list)
{
	g_auto(GStrv) words = g_strsplit_set(list, ", \t\r\n", -1);

	if (!targets->pids)
		targets->pids = g_array_new(FALSE, FALSE, sizeof(int));
	for (char **word = words; *word; word++) {
		int pid = **word ? (int)options_number(state, "pid", *word, MAX_PID) : 0;

		if (pid)
			g_array_append_val(targets->pids, pid);
	}
	if (!targets->pids->len)
		options_refuse(state, "-p got no pid: give one or more, such as -p 1234,1235");
}

static int pid_in(const char *word)
{
	guint64 pid;

	return word && g_ascii_string_to_unsigned(word, 10, 2, MAX_PID, &pid, nullptr) ? (int)pid
										       : 0;
}

/*
 * An unquoted `-p $(pgrep x)` leaves its other pids where INTERVAL and COUNT stand. Intervals are
 * small or round numbers, so the number of a live process that is neither is taken as a pid. A
 * small one whose process has the target's name is ambiguous, and refused.
 */
static void add_unquoted_pids(struct argp_state *state, struct targets *targets)
{
	int first = g_array_index(targets->pids, int, 0);

	for (bool in_list = false; state->next < state->argc; state->next++, in_list = true) {
		int pid = pid_in(state->argv[state->next]);
		bool live = pid && pid != getpid() && targets_is_process(pid);
		bool namesake = live && pid != first && targets_have_same_name(pid, first);

		if (pid <= RESERVED_PIDS && namesake)
			options_refuse(
				state,
				"'%d' may be another pid, or a time: join pids with commas or "
				"quote them, as in -p \"$(pgrep NAME)\"; for a time, write %ds",
				pid, pid);
		if (pid <= RESERVED_PIDS || !(in_list || namesake || (live && pid % 10)))
			return;
		g_array_append_val(targets->pids, pid);
	}
}

static void check_targets(const struct argp_state *state, const struct target_parser *parser)
{
	const struct targets *targets = parser->targets;

	if (!!targets->pids + !!targets->name + !!targets->cgroup + !!targets->command > 1)
		options_refuse(state, "give only one of -p, --name, -c and -- COMMAND");
	if (targets->command && !targets->command[0])
		options_refuse(state, "nothing follows --: put the command to run there");
	if (parser->follow_given && !targets->pids && !targets->name && !targets->command)
		options_refuse(state,
			       "-f follows the children of a process: add -p PID or --name REGEX");
}

/* argp has moved past the bad word, unless the bad letter is inside a cluster such as -xyz. */
[[noreturn]] static void refuse_option(const struct argp_state *state)
{
	const char *last = state->argv[state->next - 1];
	const char *next = state->next < state->argc ? state->argv[state->next] : "";
	bool cluster = next[0] == '-' && next[1] != '-' && strlen(next) > 2;

	if (cluster && last[0] == '-')
		options_refuse(state, "bad option '%s' or '%s': it is unknown, or lacks its value",
			       last, next);
	options_refuse(state, "bad option '%s': it is unknown, or lacks its value",
		       cluster ? next : last);
}

static error_t parse_target(int key, char *argument, struct argp_state *state)
{
	struct target_parser *parser = state->input;
	struct targets *targets = parser->targets;

	switch (key) {
	case 'p':
		add_pids(state, targets, argument);
		add_unquoted_pids(state, targets);
		return 0;
	case OPTION_NAME:
		if (!*argument || targets->name)
			options_refuse(state,
				       "--name takes one pattern, such as 'gunicorn|celery'");
		targets->name = argument;
		return 0;
	case 'f':
	case OPTION_NO_FOLLOW:
		targets->follow = parser->follow_given = key == 'f';
		targets->no_follow = key != 'f';
		return 0;
	case 'c':
		targets->cgroup = argument;
		return 0;
	case ARGP_KEY_END:
		check_targets(state, parser);
		targets->follow &= targets->pids || targets->name || targets->command;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static error_t parse_common(int key, char *argument, struct argp_state *state)
{
	switch (key) {
	case 'v':
		log_set_verbose(true);
		return 0;
	case 'V':
		puts("gilscope " GILSCOPE_VERSION);
		exit(EXIT_SUCCESS);
	case 'h':
		setenv("ARGP_HELP_FMT", "no-dup-args-note", false);
		argp_help(state->root_argp, stdout, ARGP_HELP_STD_HELP,
			  g_strconcat("gilscope ", state->argv[0], nullptr));
		exit(EXIT_SUCCESS);
	case ARGP_KEY_ARG:
		options_refuse(state, "unexpected argument '%s'%s", argument,
			       pid_in(argument)
				       ? ": join pids with commas, and give a duration with -d"
				       : "");
	case ARGP_KEY_ERROR:
		refuse_option(state);
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static error_t share_inputs(int key, char *argument, struct argp_state *state)
{
	void **inputs = state->input;

	if (key != ARGP_KEY_INIT)
		return ARGP_ERR_UNKNOWN;
	state->child_inputs[0] = inputs[0];
	if (inputs[1])
		state->child_inputs[2] = inputs[1];
	return 0;
}

void options_parse(const struct argp *argp, int argc, char **argv, void *input,
		   struct targets *targets)
{
	static const struct argp common = {.options = common_options, .parser = parse_common};
	static const struct argp target = {.options = target_options, .parser = parse_target};
	const struct argp_child children[] = {
		{.argp = argp}, {.argp = &common}, {.argp = targets ? &target : nullptr}, {0}};
	const struct argp root = {.parser = share_inputs, .children = children};
	struct target_parser parser = {.targets = targets};
	void *inputs[] = {input, targets ? &parser : nullptr};
	int error;

	for (int i = 1; targets && i < argc; i++) {
		if (!strcmp(argv[i], "--")) {
			targets->command = &argv[i + 1];
			argc = i;
		}
	}
	argp_parse(&root, argc, argv, ARGP_NO_ERRS | ARGP_NO_HELP | ARGP_IN_ORDER, nullptr, inputs);
	error = targets && targets->name ? targets_match_name(targets) : 0;
	if (error)
		exit(error == -EINVAL ? EXIT_USAGE : EXIT_FAILURE);
}

void options_add_app(const struct argp_state *state, GPtrArray **apps, char *name)
{
	if (!*name)
		options_refuse(state, "--app got no name: give a package, a module or a directory");
	if (!*apps)
		*apps = g_ptr_array_new_null_terminated(1, nullptr, TRUE);
	g_ptr_array_add(*apps, name);
}
