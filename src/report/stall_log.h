/* The entries of `stalls`: a paragraph or a JSON line each. */
#pragma once

#include <stdio.h>

#include "analysis/stall_groups.h"
#include "model/report.h"
#include "model/stacks.h"

void stall_log_write(FILE *out, const struct stall_group *group, const struct stack_table *stacks);
void stall_log_write_json(FILE *out, const struct stall_group *group,
			  const struct stack_table *stacks);

/* For a recording that was asked for, and that no stall caused. */
void stall_log_write_saved(FILE *out, const char *recording);
void stall_log_write_saved_json(FILE *out, const char *recording);

/* These write nothing unless the window lost something. */
void stall_log_write_losses(FILE *out, const struct report *report);
void stall_log_write_losses_json(FILE *out, const struct report *report);
