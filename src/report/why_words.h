/* What `why` says, in both its outputs. Results are printable; free those that are not const. */
#pragma once

#include "analysis/diagnosis.h"

char *why_words_verdict(const struct diagnosis *diagnosis);
const char *why_words_title(const struct finding *finding);
char *why_words_evidence(const struct finding *finding);
const char *why_words_advice(const struct finding *finding);

/* "function (file:line)", with a long path cut from the left. */
char *why_words_place(const struct frame *frame);
