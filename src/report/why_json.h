#pragma once

#include <stdio.h>

#include "analysis/diagnosis.h"

/* One object on one line, with every finding of every process. */
void why_json_write(FILE *out, const struct diagnosis *diagnosis);
