/* Splits each thread's exact totals among its stacks, in every view. */
#pragma once

#include "account/tally.h"
#include "model/profile.h"

/* `tally` must be finished. Adds labels to its stacks, and any loss to its report. */
struct profile *views_build(struct tally *tally);
