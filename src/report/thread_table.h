/* Where each thread's time went, as text of at most 100 columns. */
#pragma once

#include <stdio.h>

#include "model/report.h"

/* One line on the time that threads lost to the GIL. */
void thread_table_write_headline(FILE *out, const struct report *report);

/* A table for each process, busiest first, each after an empty line. Idle tails are folded. */
void thread_table_write(FILE *out, const struct report *report);

/* Why a process has no GIL figures, such as "the process is not CPython"; else nullptr. */
const char *thread_table_gil_absence(const struct process_report *process);
