#pragma once

#include <stdio.h>

/* A stream that compresses into `out`. Closing it leaves `out` open. nullptr, logged, on failure.
 */
FILE *gzip_open(FILE *out);
