/* A long GIL wait, or a long step of an event loop. Strings are lent, valid UTF-8 and untrusted. */
#pragma once

#include <stdint.h>

struct stall_party {
	int tid; /* 0 if unknown */
	const char *name;
	uint32_t stack;
};

struct stall_report {
	int pid;
	const char *comm;
	uint64_t start_ns;
	uint64_t start_unix_ns;
	uint64_t duration_ns; /* so far, if ongoing */
	bool ongoing;	      /* then it comes again at each snapshot, and once more when it ends */
	bool clipped;	      /* it may have begun before tracing did */
	bool of_loop;	      /* then `waiter` is the loop's thread, and there is no holder */
	uint64_t switch_interval_ns; /* how often the waiter looked at the GIL; 0 if unknown */
	struct stall_party waiter;

	/* Of the longest hold that the waiter saw. */
	struct stall_party holder;
	uint64_t gil;
	uint64_t hold_number; /* with pid and gil, the same for all whom one hold stalled */
	uint64_t hold_ns;     /* at least this long */
	uint32_t holder_tags;
};
