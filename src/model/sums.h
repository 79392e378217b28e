/* Adds up the parts of reports. */
#pragma once

#include "model/report.h"

void sums_add_losses(uint64_t sum[LOSS_COUNT], const uint64_t part[LOSS_COUNT]);

/* Adds the times and counts alone, as for two stretches of one thread. */
void sums_add_figures(struct thread_report *sum, const struct thread_report *thread);

/* These count the threads in `folded`. Percentiles cannot be summed, so a sum has none. */
void sums_add_thread(struct thread_report *sum, const struct thread_report *thread);
void sums_add_threads(struct thread_report *sum, const GPtrArray *threads);
