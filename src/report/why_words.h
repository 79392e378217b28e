/* What `why` says of a whole run, in all its outputs. Results are printable; free them. */
#pragma once

#include "analysis/diagnosis.h"
#include "report/why_findings.h"

/* The two opening sentences, and both as one. */
char *why_words_headline(const struct diagnosis *diagnosis);
char *why_words_detail(const struct diagnosis *diagnosis);
char *why_words_verdict(const struct diagnosis *diagnosis);

/* A clause, such as "a GIL was not watched". Do not free it. */
const char *why_words_obstacle(enum obstacle obstacle);

/* Which function waits for which busy one; nullptr if none does for long. */
char *why_words_upstream(const struct diagnosis *diagnosis);

/* What was traced, how busy the GIL was, and the CPUs used of those allowed. */
char *why_words_figures(const struct diagnosis *diagnosis);

/* Strings: what else bears on the verdict, such as losses, gaps and sampling. */
GPtrArray *why_words_notes(const struct diagnosis *diagnosis);
