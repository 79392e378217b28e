/* A thread's stacks, with their weights in one window. */
#pragma once

#include "abi/thread.h"
#include "model/profile.h"

struct part {
	uint32_t stack; /* with its tags' labels */
	uint32_t tags;
	bool sampled;
	struct weight weight;
	uint64_t share; /* in the sum being split */
};

/* Besides its own parts, a thread may borrow one for its CPU time and one for its blame. */
#define BORROWED_PARTS 2

struct thread_parts {
	struct views *views;
	const struct thread_report *row;
	uint32_t creator_stack;
	uint64_t running_blame_ns;
	struct part *parts;
	unsigned count;
};

/*
 * A thread that lives for one request is usually too short to be sampled. Each such thread borrows
 * a sample from the short threads that the same code started, under LABEL_POOLED.
 */
void sample_pooling_apply(GArray *threads, struct stack_table *stacks, uint64_t sample_period_ns);
