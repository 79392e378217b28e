/* What `top` is given at its start, besides the windows that follow. */
#pragma once

#include "model/stacks.h"

struct dashboard_source {
	uint64_t interval_ns;
	const struct stack_table *stacks;
	uint32_t (*thread_stack)(void *context, uint64_t thread_key);
	void *context;
	const char *const *apps; /* as for origins_new() */
};
