/* Text for a terminal, wrapped between words. */
#pragma once

#include <glib.h>

#define PARAGRAPH_COLUMNS 80

/* Appends `label`, and printable text wrapped to the right of it. A word too long is cut. */
void paragraph_add(GString *page, const char *label, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Printable text of at most `columns`, cut in the middle. Free it. */
char *paragraph_shorten(const char *text, int columns);
