/* The entries of `stalls` as text, and its closing totals. */
#pragma once

#include <stdio.h>

#include "analysis/pauses.h"
#include "analysis/stall_totals.h"

/*
 * A paragraph, or one line for a `repeat`. `origins` are of the group's stacks. `recording` is the
 * file that the stall is saved in, or nullptr.
 */
void stall_log_write(FILE *out, const struct stall_group *group, const struct origins *origins,
		     bool repeat, const char *recording);

void stall_log_write_saved(FILE *out, const char *recording);
void stall_log_write_pause(FILE *out, const struct pause *pause);

/* Writes nothing unless the window lost something. */
void stall_log_write_losses(FILE *out, const struct report *report);

/* A table of the costliest culprits. */
void stall_log_write_totals(FILE *out, const struct stall_totals *totals);
