/* Histograms live in their thread's state, so counting needs no look-up and no atomic. */
#pragma once

#include "abi/thread.h"
#include "common.h"

#define TIMES_4(n) n, n, n, n
#define TIMES_16(n) TIMES_4(n), TIMES_4(n), TIMES_4(n), TIMES_4(n)
#define TIMES_32(n) TIMES_16(n), TIMES_16(n)

/* Below 2^42. BPF has no instruction for this, and a table beats a chain of branches. */
static __always_inline __u32 floor_log2(__u64 value)
{
	static const __u8 table[128] = {
		0,	    0,		 1,	      1,	   TIMES_4(2),	TIMES_4(3),
		TIMES_4(3), TIMES_16(4), TIMES_32(5), TIMES_32(6), TIMES_32(6),
	};
	__u32 shift = 0;

	if (value >> 7) {
		if (value >> 28)
			shift = 28;
		else if (value >> 14)
			shift = 14;
		if (value >> shift >> 7)
			shift += 7;
	}
	value >>= shift;
	barrier_var(value);
	return shift + table[value & 127];
}

/* Global, so that the verifier checks it once and not once for each way to reach it. */
__noinline int histogram_count(struct kernel_histogram *histogram, __u64 ns)
{
	__u64 bucket = floor_log2(ns / settings.histogram_unit_ns);

	if (!histogram)
		return 0;
	barrier_var(bucket);
	if (bucket >= HISTOGRAM_BUCKETS)
		bucket = HISTOGRAM_BUCKETS - 1;
	histogram->buckets[bucket]++;
	histogram->total_ns += ns;
	return 0;
}

static __always_inline void histogram_record(struct thread_record *record, enum histogram_kind kind,
					     __u64 ns)
{
	if (settings.histograms & 1 << kind)
		histogram_count(&record->histograms[kind], ns);
}

__noinline int histogram_count_fine(struct thread_record *record, __u64 ns)
{
	__u64 bucket = ns >> FINE_TICK_BITS;

	if (!record)
		return 0;
	if (bucket >> FINE_STEP_BITS) {
		__u32 doublings = floor_log2(bucket >> FINE_STEP_BITS);

		bucket = (doublings << FINE_STEP_BITS) + (bucket >> doublings);
	}
	barrier_var(bucket);
	if (bucket >= FINE_BUCKETS)
		bucket = FINE_BUCKETS - 1;
	record->fine_waits[bucket]++;
	return 0;
}
