/* Histograms live in their thread's state, so counting needs no look-up and no atomic. */
#pragma once

#include "abi/thread.h"
#include "common.h"

/* Moves `*value` down by 2^`power` bits if it has more. Returns by how many it moved. */
static __always_inline __u64 log2_step(__u64 *value, int power)
{
	__u64 shift = (1ULL << (1 << power)) - 1 - *value;

	barrier_var(shift); /* or the compiler makes a branch, which lengths would mispredict */
	shift = shift >> 63 << power;
	*value >>= shift;
	return shift;
}

/* BPF has no instruction for this. 0 gives 0. */
static __always_inline __u64 floor_log2(__u64 value)
{
	const __u64 two_bits_for_each_nibble = 0xffffaa50;
	__u64 result = 0;

	if (unlikely(value >> 16)) {
		result = log2_step(&value, 5);
		result += log2_step(&value, 4);
	}
	result += log2_step(&value, 3);
	result += log2_step(&value, 2);
	return result + (two_bits_for_each_nibble >> 2 * value & 3);
}

static __always_inline void histogram_count(struct kernel_histogram *histogram, __u64 ns)
{
	__u64 bucket = floor_log2(ns / settings.histogram_unit_ns);

	barrier_var(bucket);
	if (unlikely(bucket >= HISTOGRAM_BUCKETS))
		bucket = HISTOGRAM_BUCKETS - 1;
	histogram->buckets[bucket]++;
	histogram->total_ns += ns;
}

static __always_inline void histogram_record(struct thread_record *record, enum histogram_kind kind,
					     __u64 ns)
{
	if (settings.histograms & 1 << kind)
		histogram_count(&record->histograms[kind], ns);
}

static __always_inline void histogram_count_fine(struct thread_record *record, __u64 ns)
{
	__u64 ticks = ns >> FINE_TICK_BITS;
	__u64 doublings = floor_log2(ticks >> FINE_STEP_BITS);
	__u64 bucket = (doublings << FINE_STEP_BITS) + (ticks >> doublings);

	barrier_var(bucket);
	if (unlikely(bucket >= FINE_BUCKETS))
		bucket = FINE_BUCKETS - 1;
	record->fine_waits[bucket]++;
}
