/* Follows, from window to window, the time for which processes are stopped or frozen. */
#pragma once

#include "model/report.h"

/* A run of windows in each of which the process was stopped for some time. */
struct pause {
	int pid;
	char *comm;
	uint64_t start_ns; /* of the first window */
	uint64_t start_unix_ns;
	uint64_t stopped_ns;
	bool ongoing; /* then it comes once more, when it ends */
};

struct pauses;

/* Pauses of less than `min_ns` in all are never reported. */
struct pauses *pauses_new(uint64_t min_ns);
void pauses_free(struct pauses *pauses);

/* Reports each pause when it first fills a window, and when it ends. All end with the `last`. */
typedef void pause_fn(const struct pause *pause, void *context);
void pauses_add(struct pauses *pauses, const struct report *report, bool last,
		pause_fn *report_pause, void *context);

/* The longest that any of the process's threads was stopped in its window. */
uint64_t pauses_stopped_ns(const struct process_report *process);
