/* Gathers the waits that one hold caused, and decides when to report each group. */
#pragma once

#include <stddef.h>

#include "model/stacks.h"
#include "model/stall.h"

enum stall_cause {
	STALL_HOLD,	 /* one thread kept the GIL */
	STALL_PREEMPTED, /* one thread kept it, but only for lack of a CPU */
	STALL_TURNS,	 /* it went from thread to thread, but not to the waiter */
	STALL_RETAKES,	 /* one thread kept dropping it, and was first to take it again */
	STALL_UNTIMED,	 /* the wait was over before the waiter saw any holder twice */
	STALL_UNKNOWN,	 /* no holder was seen */
	STALL_LOOP,	 /* no GIL wait, but one long step of an event loop; alone in its group */
};

/* Waits of one process and GIL that have all ended, or are all ongoing. Valid only in the callback.
 */
struct stall_group {
	enum stall_cause cause;
	const struct stall_report *const *waits; /* longest first */
	size_t count;
	const struct stack_table *stacks;
	const struct stall_report *first;   /* to begin */
	const struct stall_report *witness; /* the one that knows most about the holder */
};

struct stall_groups;

struct stall_groups *stall_groups_new(void);
void stall_groups_free(struct stall_groups *groups);

/* Copies the stall, and its stacks from `stacks`. */
void stall_groups_add(struct stall_groups *groups, const struct stall_report *stall,
		      const struct stack_table *stacks, uint64_t now);

/* When stall_groups_report() may next have a group to report; UINT64_MAX if nothing is held. */
uint64_t stall_groups_due_ns(const struct stall_groups *groups);

/*
 * Reports the groups that are due, or all of them if `last`, oldest first. Every wait that is still
 * going on must have been added again since the call before: the others are forgotten.
 */
typedef void stall_group_fn(const struct stall_group *group, void *context);
void stall_groups_report(struct stall_groups *groups, uint64_t now, bool last,
			 stall_group_fn *report, void *context);
