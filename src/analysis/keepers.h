/* Works out which code kept a lock while others waited for it. */
#pragma once

#include "analysis/inquiry.h"

struct keeper {
	const struct frame
		*scope;	 /* the function that takes and releases it; nullptr if not known */
	GPtrArray *rows; /* what threads did meanwhile; empty if not known. Unref it. */
};

/* `waits` holds the wall view's rows of the waiting for one lock. */
struct keeper keepers_find(const struct inquiry *inquiry, const GPtrArray *waits, bool pooled);

/* The innermost frame of this function on the stack, or nullptr. */
const struct frame *keepers_frame_in(const struct stack_table *stacks, uint32_t stack,
				     const struct frame *function);
