/* A sparse count of GIL waits by fine bucket (see abi/thread.h), for percentiles. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* `lengths` starts as nullptr, and is freed with g_array_unref(). */
void wait_lengths_add(GArray **lengths, unsigned bucket, uint64_t count);
void wait_lengths_merge(GArray **lengths, const GArray *other);

struct wait_summary {
	uint64_t p50_ns;
	uint64_t p99_ns;
	uint64_t max_ns;
};

/* `longest_ns` is exact, but may belong to an earlier window. */
struct wait_summary wait_lengths_summarize(const GArray *lengths, uint64_t longest_ns);
