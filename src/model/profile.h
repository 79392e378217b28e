/* The time of one report, split among stacks, in each view. */
#pragma once

#include "model/report.h"
#include "model/stacks.h"

enum view {
	VIEW_WALL,
	VIEW_CPU,
	VIEW_OFFCPU,
	VIEW_GIL_WAIT,
	VIEW_GIL_BLAME,
	VIEW_GIL_HELD,
	VIEW_LOCK_BLAME,
	VIEW_COUNT,
};

/* A thread and stack may have several rows in one view; they add up. */
struct profile_row {
	const struct process_report *process;
	const struct thread_report *thread; /* nullptr for blame that no thread earned */
	uint32_t stack;			    /* never empty; ends in the view's labels */
	uint32_t tags;			    /* enum tag bits */
	uint64_t ns;
	uint64_t count;		 /* of the stops or samples behind it */
	enum thread_state state; /* in the two blame views, that of the blamed thread */
	enum activity activity;
	const char *resource; /* the peer, file or child waited for; nullptr if there is none */

	/*
	 * The thread that ended the sleep, which may be of another process, and its stack then. In
	 * the lock-blame view the two sides are swapped, and these are the waiter's.
	 */
	const struct thread_report *peer; /* nullptr if it is not traced, or none is known */
	uint32_t peer_stack;
};

/* The steps of an event loop that blocked or ran for long, summed by thread and stack. */
struct loop_stall_row {
	const struct process_report *process;
	const struct thread_report *thread;
	uint32_t stack;
	uint64_t count;
	uint64_t ns;
	uint64_t longest_ns;
};

/* Borrows its report and its stacks. */
struct profile {
	const struct report *report;
	const struct stack_table *stacks;
	GArray *rows[VIEW_COUNT]; /* struct profile_row */
	GArray *loop_stalls;	  /* struct loop_stall_row */
};

struct profile *profile_new(const struct report *report, const struct stack_table *stacks);
void profile_free(struct profile *profile);

/* As on the command line, such as "gil-blame". */
const char *view_name(enum view view);

/* Appends a label, such as "[gc]", for each tag that a reader should see. */
uint32_t stack_push_tags(struct stack_table *stacks, uint32_t stack, uint32_t tags);
