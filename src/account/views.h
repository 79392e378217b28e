/* Splits a report's exact totals among stacks, in every view. */
#pragma once

#include "live/registry.h"
#include "model/profile.h"
#include "resolve/resolver.h"

struct views {
	struct profile *profile;
	struct stack_table *stacks;
	struct resolver *resolver;
	uint64_t sample_period_ns;

	/* Of the process being added. */
	const struct process_report *process;
	GArray *threads; /* struct thread_parts */
	uint64_t free_gil_ns;
};

void views_begin_process(struct views *views, const struct process_report *process);
void views_add_thread(struct views *views, const struct thread_report *row,
		      struct traced_thread *thread);
void views_end_process(struct views *views);

/* The stack that a thread's stack id stands for. */
uint32_t views_resolve(struct resolver *resolver, const struct traced_thread *thread,
		       uint64_t stack_id);
