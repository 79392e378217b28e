#pragma once

#include <stdio.h>

#include "report/hist_format.h"

/* One report: the table, the chosen histograms in cpudist's layout, and any losses. */
void hist_text_write(FILE *out, const struct report *report, const struct hist_format *format);

/* Such as "12 events, 3 thread exits"; nullptr if nothing was lost. Free it. */
char *hist_text_losses(const struct report *report);
