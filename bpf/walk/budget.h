/*
 * Keeps the cost of walking stacks near a budget, by moving the threshold below which stops are
 * sampled. Cost is counted in reads of the target's memory and not in time, so that a busy machine
 * does not change what is recorded. Compiled both for BPF and for user space.
 */
#pragma once

#include "abi/budget.h"

/* The rest of the work, in reads that take as long. */
#define BUDGET_READS_PER_WALK 5
#define BUDGET_READS_PER_WEIGHT 4

/* The threshold moves after this long, or once this long's budget is spent. */
#define BUDGET_PERIOD_MS 200

#define MIN_THRESHOLD_NS (4 * NS_PER_US)
#define FIRST_THRESHOLD_NS (100 * NS_PER_US)
#define MAX_THRESHOLD_NS (50 * NS_PER_MS)
#define MAX_THRESHOLD_GROWTH 16

/* Walks of short stops are inversely proportional to the threshold, so it follows the overspend. */
static __always_inline __u64 budget_next_threshold(const struct walk_budget *budget, __u64 spent,
						   __u64 allowed)
{
	__u64 threshold = budget->threshold_ns;

	if (!threshold)
		return budget->debt > BUDGET_BURST_READS ? FIRST_THRESHOLD_NS : 0;
	if (spent > allowed * MAX_THRESHOLD_GROWTH)
		threshold *= MAX_THRESHOLD_GROWTH;
	else
		threshold = threshold * spent / allowed;
	if (threshold < MIN_THRESHOLD_NS)
		return 0;
	return threshold < MAX_THRESHOLD_NS ? threshold : MAX_THRESHOLD_NS;
}

/* Any CPU may call this. The one that ends a period is the only writer of the threshold. */
static __always_inline void budget_spend(struct walk_budget *budget, __u64 reads, __u64 now,
					 bool can_sample)
{
	__u64 start_ns = budget->period_start_ns;
	__u64 spent = __sync_add_and_fetch(&budget->spent, reads);
	__u64 allowed, threshold;

	if (now <= start_ns ||
	    (now - start_ns < BUDGET_PERIOD_MS * NS_PER_MS &&
	     spent < BUDGET_PERIOD_MS * BUDGET_READS_PER_MS) ||
	    __sync_val_compare_and_swap(&budget->period_start_ns, start_ns, now) != start_ns)
		return;
	spent = __sync_lock_test_and_set(&budget->spent, 0);
	allowed = (now - start_ns) / (NS_PER_MS / BUDGET_READS_PER_MS) + 1;
	budget->debt = budget->debt + spent > allowed ? budget->debt + spent - allowed : 0;
	threshold = can_sample ? budget_next_threshold(budget, spent, allowed) : 0;
	if (budget->debt > BUDGET_BURST_READS)
		budget->debt = BUDGET_BURST_READS;
	if (budget->threshold_ns > budget->highest_threshold_ns)
		budget->highest_threshold_ns = budget->threshold_ns;
	budget->threshold_ns = threshold;
}
