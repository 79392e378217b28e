/* The sentences about one finding. Results are printable; free those that are not const. */
#pragma once

#include "report/why_phrases.h"

const char *why_words_title(const struct finding *finding); /* a clause, in lower case */
char *why_words_evidence(const struct finding *finding);
char *why_words_advice(const struct finding *finding);

/* What the time goes to, such as "queueing for a pool that get_order holds". */
char *why_words_loss(const struct finding *finding);

/* One sentence that gives the culprit's place, and what it does there. */
char *why_words_deed(const struct finding *finding);
