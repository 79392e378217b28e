/* The interval of a command that redraws or rewrites all of its output each time. */
#pragma once

#include "cli/options.h"

#define MIN_REFRESH_NS (10 * NS_PER_MS)

/* Takes the first positional argument, as an argp parser does. */
static inline error_t interval_parse(const struct argp_state *state, const char *argument,
				     uint64_t *interval_ns)
{
	if (state->arg_num)
		return ARGP_ERR_UNKNOWN;
	*interval_ns = options_duration(state, "interval", argument, NS_PER_SECOND);
	if (*interval_ns < MIN_REFRESH_NS)
		options_refuse(state, "interval '%s' is too short: give at least 0.01", argument);
	return 0;
}
