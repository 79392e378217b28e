/* A comparison as one HTML file, with a differential flame graph of each view. */
#pragma once

#include <stdio.h>

#include "analysis/diff.h"

void diff_html_write(FILE *out, const struct diff *diff);
