#pragma once

#include <stdio.h>

#include "analysis/diagnosis.h"

/* One page, 80 columns wide, however many processes there are. */
void why_text_write(FILE *out, const struct diagnosis *diagnosis);
