/* Text for people: untrusted names made safe to show, and short figures. */
#pragma once

#include <stdint.h>

/* Valid UTF-8 on one line, with whatever a terminal would act on written as an escape. Free it. */
char *text_printable(const char *text);

/* How many terminal columns printable text takes. */
int text_width(const char *printable);

/*
 * Printable, and padded or cut to exactly `columns`. The cut is in the middle, since the threads of
 * a pool differ only at the end. Free it.
 */
char *text_fit(const char *text, int columns);

/*
 * A command line, printable and cut at the end. Absolute paths lose their directories, which would
 * take the room of the arguments that tell one service from another. Free it.
 */
char *text_command(const char *cmdline, int characters);

/* Returned by value, so `text_duration(ns).text` can be an argument of printf. */
struct figure {
	char text[24];
};

struct figure text_duration(uint64_t ns);		 /* "850ns", "5.12ms", "61.0s" */
struct figure text_count(uint64_t count);		 /* exact below a million, then "1.23M" */
struct figure text_share(uint64_t part, uint64_t whole); /* "74.9%"; "-" if the whole is 0 */

/* "s", unless the count is one. */
const char *text_plural(uint64_t count);
