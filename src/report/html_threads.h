/* The processes and threads of the HTML report. */
#pragma once

#include <stdio.h>

#include "analysis/flame_owners.h"

/* The flame graph's two menus, which report.js reads. */
void html_threads_write_filters(FILE *out, const struct flame_owners *owners);

void html_threads_write_table(FILE *out, const struct flame_owners *owners);
