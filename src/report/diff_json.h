/* `diff --json`. docs/sharing.md lists its fields. */
#pragma once

#include <stdio.h>

#include "analysis/diff.h"

void diff_json_write(FILE *out, const struct diff *diff);
