#include "cli/saving.h"

#include "base/signals.h"
#include "cli/options.h"
#include "cli/outputs.h"

#define DEFAULT_WINDOW_NS (10 * NS_PER_SECOND)
#define DEFAULT_KEEP_SIZE 256000000
#define MIN_KEEP_SIZE 4000 /* less is more likely a number of megabytes */
#define MAX_KEEP_SIZE 1e15

enum {
	OPTION_SAVE = 512,
	OPTION_WINDOW,
	OPTION_KEEP
};

static const struct argp_option options[] = {
	{.doc = "Flight recorder:", .group = 2},
	{"save", OPTION_SAVE, "DIR", 0,
	 "at each stall, and on SIGUSR1, write a recording of the time around it in DIR, for "
	 "`gilscope report`",
	 0},
	{"window", OPTION_WINDOW, "DURATION", 0, "start each recording this long before (10s)", 0},
	{"keep", OPTION_KEEP, "SIZE", 0,
	 "remove the oldest of these recordings to stay within SIZE (256MB)", 0},
	{0},
};

static uint64_t parse_size(const struct argp_state *state, const char *text)
{
	static const char prefixes[] = "kmgt";
	char *end;
	double size = g_ascii_strtod(text, &end);
	g_autofree char *unit = g_ascii_strdown(end + strspn(end, " "), -1);
	const char *prefix = *unit ? strchr(prefixes, *unit) : nullptr,
		   *rest = prefix ? unit + 1 : unit;
	bool binary = prefix && *rest == 'i';

	for (const char *power = prefixes; prefix && power <= prefix; power++)
		size *= binary ? 1024 : 1000;
	rest += binary;
	if (!(size >= MIN_KEEP_SIZE && size <= MAX_KEEP_SIZE) || (*rest && strcmp(rest, "b") != 0))
		options_refuse(state, "bad size '%s': give 4kB or more, such as 500MB or 2GiB",
			       text);
	return (uint64_t)size;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct flight_options *flight = state->input;

	switch (key) {
	case OPTION_SAVE:
		if (!*argument)
			options_refuse(state, "--save got no name: give a directory");
		flight->directory = argument;
		return 0;
	case OPTION_WINDOW:
		flight->window_ns = options_duration(state, "--window", argument, NS_PER_SECOND);
		return 0;
	case OPTION_KEEP:
		flight->keep_size = parse_size(state, argument);
		return 0;
	case ARGP_KEY_SUCCESS:
		if (!flight->directory && (flight->window_ns || flight->keep_size))
			options_refuse(state, "--window and --keep need --save DIR");
		flight->window_ns = flight->window_ns ?: DEFAULT_WINDOW_NS;
		flight->keep_size = flight->keep_size ?: DEFAULT_KEEP_SIZE;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {.options = options, .parser = parse};
const struct argp_child saving_argp_children[] = {{.argp = &argp}, {0}};

int saving_start(const struct flight_options *wanted, struct session_options *session,
		 struct flight **flight)
{
	int error;

	if (!wanted->directory)
		return 0;
	error = flight_new(wanted, flight);
	if (error)
		return error;
	signals_claim_usr1();
	session->sample_hz = DEFAULT_SAMPLE_HZ;
	outputs_ask_for_events(session, flight_add, *flight);
	return 0;
}
