/* `diff` for a terminal. */
#pragma once

#include <stdio.h>

#include "analysis/diff.h"

void diff_text_write(FILE *out, const struct diff *diff);
