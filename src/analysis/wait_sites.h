/* What one sleeping stack says about its wait, with no knowledge of other threads. */
#pragma once

#include "analysis/origins.h"

/* The standard library's means of waiting, as far as Python frames show it. */
enum primitive {
	PRIMITIVE_NONE, /* a Lock or RLock, which have no Python frames; or no lock at all */
	PRIMITIVE_CONDITION,
	PRIMITIVE_QUEUE,
	PRIMITIVE_SEMAPHORE,
	PRIMITIVE_EVENT, /* or a barrier */
	PRIMITIVE_FUTURE,
	PRIMITIVE_JOIN,
};

struct wait_site {
	const struct frame
		*caller; /* the innermost Python frame outside the primitive, or nullptr */
	enum primitive primitive;
	enum job job;
	unsigned depth;	    /* frames that may be the user's, since the job or the thread began */
	bool awaits_work;   /* at a known place for it, such as an executor's queue or accept() */
	bool in_pool;	    /* in a library's pool of connections */
	bool in_lock_class; /* in a lock that is built on a Condition, such as a ReadWriteLock */
	bool puts;	    /* for room in a queue, and not for an item */
	bool in_subprocess;
	bool in_coroutine;
	bool in_loop; /* anywhere under an event loop: in a step, or polling between two */
	bool forked_from_coroutine; /* the stack has the frames of its parent process's loop */
};

struct wait_site wait_sites_read(const struct origins *origins, uint32_t stack);

/* A guess from a single sleep, for callers that have no profile. waits_role() knows better. */
bool wait_sites_looks_idle(const struct wait_site *site, enum activity activity);
