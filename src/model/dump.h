/* Every thread's state and stack at one moment. Strings are valid UTF-8, but untrusted. */
#pragma once

#include <glib.h>

#include "model/stacks.h"

enum dump_state {
	DUMP_RUNNING, /* or waiting for a CPU */
	DUMP_GIL_WAIT,
	DUMP_UNINTERRUPTIBLE,
	DUMP_SLEEP,
	DUMP_STOPPED,
	DUMP_EXITED,
};

enum dump_role {
	DUMP_HOLDS_GIL,
	DUMP_WAITS_FOR_GIL, /* a stopped thread can, too */
	DUMP_NO_ROLE,
};

enum dump_lock {
	DUMP_LOCK_UNKNOWN, /* and in a wait for anything else */
	DUMP_LOCK_GIL,
	DUMP_LOCK_PLAIN,
	DUMP_LOCK_RECURSIVE,
	DUMP_LOCK_IMPORT, /* of the module that is the resource, or else of the interpreter */
	DUMP_LOCK_CONDITION,
	DUMP_LOCK_JOIN, /* the holder is the thread that is being joined */
	DUMP_LOCK_MUTEX,
};

#define NO_THREAD (-1)

struct dump_wait {
	enum activity reason; /* ACTIVITY_UNKNOWN if the thread is not waiting */
	char *resource;	      /* the peer, file, child or module; nullptr if none is known */
	uint32_t tags;	      /* enum tag bits */
	enum dump_lock lock;
	int holder;	   /* an index into the process's threads, or NO_THREAD */
	bool holder_gone;  /* the lock's owner is no live thread */
	bool endless;	   /* a wait for a lock with no time-out */
	unsigned deadlock; /* the number of its cycle, from 1; 0 if it is in none */
};

struct dump_thread {
	int tid;
	char *name;
	enum dump_state state;
	int syscall; /* negative if none is known */
	bool python; /* whether it has a thread state */
	enum dump_role role;
	unsigned gil; /* with a role, an index into the process's */
	bool collecting;
	struct dump_wait wait;
	unsigned lock_waiters; /* threads that wait for a lock of its, other than a GIL */
	uint32_t stack;
};

struct dump_gil {
	bool held;
	int holder; /* an index into the process's threads; NO_THREAD if it is none of them */
	unsigned waiters;
};

enum dump_runtime {
	DUMP_GIL_ENABLED,
	DUMP_GIL_DISABLED,
	DUMP_NOT_PYTHON,
	DUMP_UNSUPPORTED,
	DUMP_STARTING,
};

struct dump_process {
	int pid;
	char *comm;
	char *python; /* the version; nullptr if not Python */
	enum dump_runtime runtime;
	int python_child; /* of a process that is not Python; 0 if none was found */
	GArray *threads;  /* struct dump_thread */
	GArray *gils;	  /* struct dump_gil, the main interpreter's first */
	unsigned deadlocks;
	bool frozen; /* by a cgroup; its threads then count as stopped */
};

struct dump {
	uint64_t unix_ns;
	struct stack_table *stacks;
	bool native; /* whether the stacks have native frames */
	GPtrArray *processes;
	/* Processes that were left out. */
	unsigned not_python;
	unsigned unreadable;
};

struct dump *dump_new(void);
void dump_free(struct dump *dump);

/* An empty one. A dump owns those that are added to its `processes`. */
struct dump_process *dump_process_new(int pid);
void dump_process_free(struct dump_process *process);

/* Whether a known thread holds the lock. Neither a GIL nor a join counts as one here. */
static inline bool dump_wait_is_contended(const struct dump_wait *wait)
{
	return wait->holder != NO_THREAD && wait->lock != DUMP_LOCK_GIL &&
	       wait->lock != DUMP_LOCK_JOIN;
}

static inline struct dump_thread *dump_thread_at(const struct dump_process *process, unsigned index)
{
	return &g_array_index(process->threads, struct dump_thread, index);
}

/* The threads of a deadlock as struct dump_thread, each before the one that it waits for. */
GPtrArray *dump_deadlock_threads(const struct dump_process *process, unsigned deadlock);
