/* What a run could not measure. Recordings store these numbers, so add only at the end. */
#pragma once

enum loss {
	LOSS_THREADS, /* no memory for a new thread's state: it is traced from the next snapshot */
	LOSS_THREAD_EXITS,   /* ring full: a thread's time since the last report */
	LOSS_EVENTS,	     /* ring full: a timeline record, a stall or a notice */
	LOSS_STACKS,	     /* ring full: a stack or a name */
	LOSS_SWITCHES,	     /* a switch-out that the kernel did not deliver */
	LOSS_GILS,	     /* more GILs in one process than there are records for */
	LOSS_SKIPPED_EVENTS, /* a program that the kernel did not run, as it was already running */
	LOSS_FOLDED_THREADS, /* exited threads that share a row */
	LOSS_UNREADABLE_PROCESSES,
	LOSS_UPROBE_GAP_NS,
	LOSS_UNPROBED_PROCESSES,
	LOSS_GC_THREADS,
	LOSS_LIBRARIES,
	LOSS_GIL_GAP_NS,	  /* thread time in which GIL waits would have passed for sleep */
	LOSS_STATE_CORRECTION_NS, /* added or cut to make the four states equal the wall time */
	LOSS_BLAME_CORRECTION_NS, /* cut to make the blame equal the waiting */
	LOSS_TORN_SNAPSHOTS,	  /* copies of a thread that changed during each try */
	LOSS_STACKS_PAST_LIMIT,	  /* stacks that the memory cap left no room for */
	LOSS_CUT_RECORDING,	  /* the file that was read lacks its end */
	LOSS_COUNT,
};
