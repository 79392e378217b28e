/* The running sums of one window: its processes, their threads, and each thread's stacks. */
#pragma once

#include "model/events.h"

/* Past this many pairs of thread and stack, a new pair's time goes to LABEL_PAST_LIMIT. */
#define MAX_WEIGHTS 100000

/* In place of the key of a waker that no longer has a row of its own. */
#define WAKER_FOLDED UINT64_MAX

/* Weights and totals are read at slightly different moments. A larger shortfall has a cause. */
#define SHORTFALL_TOLERANCE_NS (200 * NS_PER_US)

/* The fields are those of struct trace_weight, with stacks in the window's table. */
struct stack_weight {
	uint32_t stack;
	uint32_t waker_stack;
	uint64_t waker;
	const char *resource; /* interned, so equal text has an equal address */
	uint16_t tags;
	uint8_t activity;
	bool sampled;
	bool loop_stall; /* then `count`, `blame` and `longest_ns` are of a loop's long steps */

	uint64_t count;
	uint64_t state_ns[STATE_COUNT];
	uint64_t blame;
	uint64_t longest_ns;
};

struct thread_tally {
	struct thread_report *row;
	struct process_tally *process; /* nullptr until the thread's own event has come */
	uint32_t creator_stack;
	uint64_t running_blame_ns;
	uint64_t free_gil_ns;
	struct span loop_step; /* its last SPAN_LOOP_STALL, with the parts before it joined on */
	GArray *wait_lengths;  /* see wait_lengths.h */

	/* Listed in order of arrival, so that a replay gives the live run's very results. */
	GPtrArray *weights; /* struct stack_weight; nullptr until there is one */
	GHashTable *weight_index;
	struct stack_weight *open_stop; /* set aside until its waker is known; or nullptr */
};

struct process_tally {
	struct process_report *row;  /* without its threads until tally_finish() */
	GPtrArray *threads;	     /* in the order first seen */
	struct thread_tally *folded; /* in `threads`, or nullptr */
};

struct tally {
	struct report *report; /* without its processes until tally_finish() */
	struct stack_table *stacks;
	GPtrArray *processes; /* in the order first seen */
	GHashTable *processes_by_key;
	GHashTable *threads_by_key;
	GHashTable *resources;
	unsigned weight_count;
	uint64_t slice_ns; /* the width of the slices of history; 0 for one to each segment */
	bool finished;
};

void tally_init(struct tally *tally);

/* Frees all but the report and the stacks. */
void tally_clear(struct tally *tally);

/* Each finds the entry, or makes it. */
struct process_tally *tally_process(struct tally *tally, uint64_t key);
struct thread_tally *tally_thread(struct tally *tally, uint64_t key);

/* nullptr if the thread is not in the report under its own key. */
const struct thread_tally *tally_find_thread(const struct tally *tally, uint64_t key);

/* The row that sums a process's exited threads. */
struct thread_tally *tally_folded_thread(struct process_tally *process);

/* Each frees an entry that the caller takes off its list. */
void tally_drop_thread(struct tally *tally, struct thread_tally *thread);
void tally_drop_process(struct tally *tally, struct process_tally *process);

/* nullptr for nullptr, and once there are too many. */
const char *tally_resource(struct tally *tally, const char *text);

void tally_add_weight(struct tally *tally, struct thread_tally *thread, enum weight_kind kind,
		      const struct stack_weight *weight);

/* Merges the weights that differ only by a waker whose key is in the set, under WAKER_FOLDED. */
void tally_fold_wakers(struct tally *tally, GHashTable *keys);

/* Adds a copy without merging it, once nothing more is to be summed. */
void tally_append_weight(struct thread_tally *thread, const struct stack_weight *weight);

/* Counts the stop that was set aside under the stack that it has so far. */
void tally_close_stop(struct tally *tally, struct thread_tally *thread);

/* Hands every row over to the report. Nothing can be added after this. */
void tally_finish(struct tally *tally);
