/* Counters in Prometheus's text format. */
#pragma once

#include <stdio.h>

#include "analysis/counters.h"

struct exporter_status {
	const char *name; /* on every series, since node_exporter refuses one that two files have */
	bool tracing;
	uint64_t write_failures;
};

void prometheus_write(FILE *out, const struct counters *counters,
		      const struct exporter_status *status);
