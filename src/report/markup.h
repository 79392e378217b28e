/* Writes HTML and XML. */
#pragma once

#include <glib.h>
#include <stdio.h>

/* The format is markup. Each argument must be printable, and is escaped to stay text. */
G_GNUC_PRINTF(2, 3) void markup_printf(FILE *out, const char *format, ...);
