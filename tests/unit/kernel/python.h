/* What CPython's take_gil and drop_gil do, on the fake kernel. */
#pragma once

#include "kernel.h"

#define US NS_PER_US
#define MS NS_PER_MS
#define SECOND NS_PER_SECOND
#define DAY (86400 * SECOND)

#define GIL (&kernel.memory.gils[0])
/* glibc waits on a word near the end of a condvar. */
#define COND_FUTEX 10

static const struct settings HIST = {
	.scope = SCOPE_EVERYTHING,
	.states = true,
	.histograms = (1 << HISTOGRAM_COUNT) - 1,
};

static inline struct settings with_profile(struct settings options)
{
	options.profile = options.timeline = options.exact = true;
	return options;
}

static inline void python_start(struct settings options, int thread_count)
{
	kernel_boot(options, thread_count);
	kernel_set_python();
	for (int thread = 0; thread < thread_count; thread++)
		kernel_snapshot(thread);
}

static inline void python_take(int thread)
{
	GIL->head.switch_number += GIL->head.last_holder != kernel_tstate(thread);
	GIL->head.last_holder = kernel_tstate(thread);
	GIL->head.locked = true;
}

static inline void python_drop(void)
{
	GIL->head.locked = false;
}

static inline void python_set_collecting(bool collecting)
{
	kernel.memory.interpreters[0][0] = collecting;
}

static inline void python_block(int thread)
{
	kernel_futex_wait(thread, &GIL->cond[COND_FUTEX], true);
}

static inline void python_block_in_forced_switch(int thread)
{
	kernel_futex_wait(thread, &GIL->switch_cond[COND_FUTEX], false);
}

static inline uint64_t blame_of(int thread)
{
	struct thread_record record = kernel_snapshot(thread);

	return record.totals.running_blame_ns + record.open_cycle.blame_ns +
	       kernel.off_cpu_blame_ns[thread];
}
