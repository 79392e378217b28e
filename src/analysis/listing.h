/* A report as sorted lines: each process, then its threads. */
#pragma once

#include "analysis/diagnosis.h"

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

/* Borrows from the report. */
struct listing_line {
	const struct process_report *process;
	bool is_process;
	unsigned idle_threads;	      /* how many alike the line sums; 0 unless that is several */
	uint64_t working_ns;	      /* its time, less the waiting for work */
	struct thread_report figures; /* a thread's or a sum, with the id and name of one in it */
};

struct listing_options {
	enum listing_order order;
	bool reversed;
	bool every_thread;  /* otherwise idle threads with one stack and like names share a line */
	uint64_t shown_key; /* the thread that stands for such a line, if it is in one */
};

/* struct listing_line */
GArray *listing_new(const struct diagnosis *diagnosis, const struct listing_options *options);

/* A thread's name without the number that ends it. Free it. */
char *listing_name_stem(const char *name);

const char *listing_order_name(enum listing_order order);
