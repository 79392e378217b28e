#pragma once

#include <stdio.h>

#include "analysis/diagnosis.h"

/* One object on one line, with every finding of every process. */
void why_json_write(FILE *out, const struct diagnosis *diagnosis);

/* Such as "on_cpu". */
const char *why_json_state_name(enum thread_state state);
