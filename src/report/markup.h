/* Writes HTML and XML. */
#pragma once

#include <glib.h>
#include <stdio.h>

/* The format is markup, and each argument is escaped so that it stays text. It must be printable.
 */
G_GNUC_PRINTF(2, 3) void markup_printf(FILE *out, const char *format, ...);
