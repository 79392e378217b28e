/* --fail-on: the kinds of finding that fail a run. */
#pragma once

#include "analysis/diagnosis.h"

#define FAIL_ON_EXIT_STATUS 3

/* Starts zeroed, which fails nothing. */
struct fail_on {
	uint32_t kinds; /* a bit for each enum finding_kind */
	bool any;	/* every finding but a lack of CPU that other programs cause */
};

/* Adds "KIND[,KIND...]" or "any". Returns nullptr, or a complaint that lists the kinds. Free it. */
char *fail_on_parse(struct fail_on *fail_on, const char *text);

/* The costliest finding that fails the run, or nullptr. */
const struct finding *fail_on_match(const struct fail_on *fail_on,
				    const struct diagnosis *diagnosis);
