/* The entries of `stalls --json`, one line each. */
#pragma once

#include <stdio.h>

#include "analysis/pauses.h"
#include "analysis/stall_groups.h"

/* `recording` is the file that the stall is saved in, or nullptr. */
void stall_json_write(FILE *out, const struct stall_group *group, const char *recording);

void stall_json_write_saved(FILE *out, const char *recording);
void stall_json_write_pause(FILE *out, const struct pause *pause);

/* Writes nothing unless the window lost something. */
void stall_json_write_losses(FILE *out, const struct report *report);
