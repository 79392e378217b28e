/* A report as sorted lines: each process, then its threads. */
#pragma once

#include "model/report.h"

enum listing_order {
	ORDER_BUSY,
	ORDER_GIL_WAIT,
	ORDER_ON_CPU,
	ORDER_RUN_QUEUE,
	ORDER_LONGEST_WAIT,
	ORDER_NAME,
	ORDER_ID,
	ORDER_COUNT,
};

struct listing_line {
	const struct process_report *process;
	bool is_process;
	struct thread_report figures; /* a thread's, or the process's sum; borrows the name */
};

/* struct listing_line */
GArray *listing_new(const struct report *report, enum listing_order order, bool reversed);

const char *listing_order_name(enum listing_order order);
