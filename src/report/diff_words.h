/* What `diff` says, in all its outputs. Results are printable; free those that are not const. */
#pragma once

#include "analysis/diff.h"
#include "base/text.h"

#define DIFF_UNIT "thread-seconds per second"

/* The two opening sentences: on the findings, and on the function that moved most. */
char *diff_words_headline(const struct diff *diff);
char *diff_words_detail(const struct diff *diff);

const char *diff_words_run(enum run run);
char *diff_words_culprit(const struct finding_change *change);
const char *diff_words_sleep(enum activity reason);
const char *diff_words_state(const struct function_change *change);

struct figure diff_words_rate(double rate);
struct figure diff_words_change(const double rate[RUN_COUNT]); /* with its sign */

/* These are "-" where a run has no such figure. */
struct figure diff_words_total(const struct diff *diff, enum run run, unsigned tone);
struct figure diff_words_cost(const struct finding_change *change, enum run run);

/* The const struct function_change worth a row: real changes first, and idle time last. */
GPtrArray *diff_words_functions(const struct diff *diff, unsigned max_changes);

/* Strings: how to read the figures, and what either run lost or sampled. */
GPtrArray *diff_words_notes(const struct diff *diff);
