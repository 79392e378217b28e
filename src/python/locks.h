/* Which of CPython's locks a thread is blocked on, and which thread holds it. */
#pragma once

#include "python/python.h"

enum python_lock_kind {
	PYTHON_LOCK_UNKNOWN,
	PYTHON_LOCK_PLAIN,
	PYTHON_LOCK_RECURSIVE,
	PYTHON_LOCK_MODULE,    /* the import lock of one module */
	PYTHON_LOCK_IMPORT,    /* the interpreter's import lock */
	PYTHON_LOCK_CONDITION, /* under Event, Queue, Semaphore and futures too; has no holder */
	PYTHON_LOCK_JOIN,      /* its holder is the thread that is being joined */
};

struct python_lock {
	enum python_lock_kind kind;
	const struct python_thread *holder; /* nullptr unless it is certain */
	bool holder_gone;		    /* the lock records an owner, which is no live thread */
	char *module; /* of PYTHON_LOCK_MODULE, or nullptr; the caller frees it */
};

/* One reading of the target's memory, which sees no later change. Borrows python_threads(). */
struct python_locks;
struct python_locks *python_locks_new(const struct python *python, const GArray *threads);
void python_locks_free(struct python_locks *locks);

/* For one of the threads, which is asleep on `futex` and not for a GIL. */
struct python_lock python_locks_awaited(struct python_locks *locks,
					const struct python_thread *thread, uint64_t futex);
