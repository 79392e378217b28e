#pragma once

#include <stdio.h>

/* A stream that compresses into `out`, and leaves it open. Logs a failure, and gives nullptr. */
FILE *gzip_open(FILE *out);
