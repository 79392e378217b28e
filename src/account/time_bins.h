/*
 * Sums by thread, stack, state and bin of time, in fixed memory. To make room it widens the bins,
 * then strips the lightest sums of their stacks, and only then forgets the lightest.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define STACK_LEFT_OUT UINT32_MAX

/* The capacity that a timeline gives each of its tables. */
#define MAX_TIME_BINS 100000

struct time_bin {
	uint64_t thread;
	uint64_t start_ns; /* of the first addend, which decides the bin */
	uint64_t end_ns;   /* of the last */
	uint64_t amount;
	uint32_t bin;
	uint32_t stack;
	uint16_t tags;
	uint8_t state;
};

struct time_bins;

struct time_bins *time_bins_new(size_t capacity);
void time_bins_free(struct time_bins *bins);

/* Ignores `addend->bin`. */
void time_bins_add(struct time_bins *bins, const struct time_bin *addend);

/* Ends the adding. The sums are in order of thread and start, and last as long as `bins`. */
const struct time_bin *time_bins_finish(struct time_bins *bins, size_t *count);

uint64_t time_bins_bin_ns(const struct time_bins *bins);
