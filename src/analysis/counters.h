/* Running totals for each process, over many reports, in bounded memory and bounded series. */
#pragma once

#include "model/report.h"

struct process_counters {
	uint64_t key;
	int pid;	  /* 0 in a sum of the processes that have no counters of their own */
	uint64_t since_s; /* Unix time when they began; differs between two owners of a pid */
	char *comm;
	char *service; /* nullptr in such a sum */
	char *python;
	unsigned renames;
	enum gil_source gil;
	uint64_t seen_ns;
	uint64_t live_threads; /* at the end of the last report */
	struct thread_report sum;
	struct histogram gil_waits;

	/*
	 * Once a worker of this process has exited, its later workers are summed here. Otherwise a
	 * server that recycles its workers would make new series for as long as it runs.
	 */
	struct process_counters *recycled;
};

struct counters_limits {
	unsigned max_processes;
	uint64_t expiry_ns; /* how long a process stays after the report of its exit */
	bool pythons_only;
};

enum rest {
	REST_WITH_GIL,
	REST_WITHOUT_GIL,
	REST_UNMEASURED, /* may have a GIL, but it cannot be watched */
	REST_COUNT,
};

struct counters {
	struct counters_limits limits;
	GPtrArray *processes;			  /* struct process_counters, oldest first */
	struct process_counters rest[REST_COUNT]; /* each in use once `seen_ns` is set */
	uint64_t over_limit; /* live processes that `max_processes` put in the rest */
	uint64_t losses[LOSS_COUNT];
	uint64_t histogram_unit_ns;
	uint64_t end_unix_ns;
};

struct counters *counters_new(struct counters_limits limits);
void counters_free(struct counters *counters);

/* Every nanosecond of the report goes to exactly one process or sum. */
void counters_add(struct counters *counters, const struct report *report);
