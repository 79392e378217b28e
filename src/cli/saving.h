/* The options of `stalls --save`, and what they ask of the session. */
#pragma once

#include <argp.h>

#include "live/options.h"
#include "recording/flight.h"

/* Parses --save, --window and --keep, as a child whose input is a zeroed struct flight_options. */
extern const struct argp_child saving_argp_children[];

/* Leaves `flight` nullptr without --save. Call it before the session starts. Reports failures. */
[[nodiscard]] int saving_start(const struct flight_options *options,
			       struct session_options *session, struct flight **flight);
