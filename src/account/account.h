/* Sums an event stream into windows. It has no clock, does no I/O, and accepts any values. */
#pragma once

#include "model/events.h"
#include "model/profile.h"
#include "model/stall.h"

/* All that happened since the last one was taken. */
struct window {
	struct report *report;
	struct profile *profile;    /* nullptr if the run took no samples */
	struct stack_table *stacks; /* of the profile, and of the window's spans and stalls */
};

struct account_options {
	bool per_thread_histograms;
	/* Either may be nullptr. Their stacks are in account_stacks(). */
	void (*on_span)(void *context, const struct span *span);
	void (*on_stall)(void *context, const struct stall_report *stall);
	void *context;
};

struct account;

struct account *account_new(const struct account_options *options);
void account_free(struct account *account);

/* A trace_event_fn. Enums and the numbers of strings, frames and stacks must be in range. */
void account_add(void *account, const struct trace_event *event);

/* The table that the next window will own. */
const struct stack_table *account_stacks(const struct account *account);

/* Call it between segments, after at least one. */
struct window account_take(struct account *account);
void window_clear(struct window *window);
