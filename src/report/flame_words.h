/* What the SVG and HTML files call things. Results are printable; free those that are not const. */
#pragma once

#include "analysis/flame_owners.h"

const char *flame_words_tone(unsigned tone); /* such as "waiting for the GIL" */
const char *flame_words_title(enum view view);

/* What a view's widths mean; or, where it could not be measured, that. */
const char *flame_words_about(const struct report *report, enum view view);

char *flame_words_owner(const struct flame_owner *owner);

/* The command line of the first process, cut short, and how many others there are. */
char *flame_words_subject(const struct report *report);

/* When the run began, in UTC because the reader may be anywhere, and how long it took. */
char *flame_words_period(const struct report *report);
