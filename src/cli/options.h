/* The command line's shared parts: targets, help, and the kinds of value that flags take. */
#pragma once

#include <argp.h>

#include "live/options.h"

#define EXIT_USAGE 2

#define EXACT_HELP "take the stack of every stop, where a busy target's short ones would be sampled"

#define UPROBES_HELP                                                                               \
	"also see every take and drop of the GIL. Costs the target about 3 us a release: a tight " \
	"system-call loop runs several times slower"

/*
 * Parses a command's own options, with `input` as state->input, and fills in `targets`. A command
 * that follows descendants by default sets targets->follow first; one that traces nothing passes
 * nullptr. Exits after --help, --version or a usage error.
 */
void options_parse(const struct argp *argp, int argc, char **argv, void *input,
		   struct targets *targets);

/* Prints one line and exits. */
[[noreturn]] void options_refuse(const struct argp_state *state, const char *format, ...)
	G_GNUC_PRINTF(2, 3);

/* Each refuses a bad value, calling it `what`. A duration may end in ns, us, ms, s, m or h. */
uint64_t options_duration(const struct argp_state *state, const char *what, const char *text,
			  uint64_t default_unit_ns);
uint64_t options_number(const struct argp_state *state, const char *what, const char *text,
			uint64_t max);

#define APP_HELP "count this package, module or directory as your own code. Repeat it for several"

/* Takes a value of --app. `*apps` starts as nullptr. */
void options_add_app(const struct argp_state *state, GPtrArray **apps, char *name);

/* The list that origins_new() takes. */
static inline const char *const *options_apps(const GPtrArray *apps)
{
	return apps ? (const char *const *)apps->pdata : nullptr;
}
