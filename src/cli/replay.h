/* Sums a whole recording into one window, as the run that made it did. */
#pragma once

#include "account/account.h"
#include "cli/outputs.h"

/*
 * "-" is stdin. `outputs` may be nullptr; if not, it is given what its open files need. The window
 * always has a profile. Reports its own failures, and what a cut file lacks.
 */
[[nodiscard]] int replay_file(const char *path, struct outputs *outputs, struct window *window);
