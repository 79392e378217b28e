/* The functions through which frameworks and the standard library call an application's code. */
#pragma once

#include "model/stacks.h"

/* What a thread is in the middle of. */
enum job {
	JOB_NONE,
	JOB_SUBMITTED, /* a function given to an executor or a pool, which may never return */
	JOB_REQUEST,   /* a framework's request or task */
};

struct dispatcher {
	const char *file;
	const char *function;
	enum job job;
	bool calls_app;	     /* what it calls is a view or a task, and never another framework */
	bool starts_process; /* the frames outside it may be those of the parent that forked */
};

/* nullptr for any other frame. */
const struct dispatcher *dispatchers_find(const struct frame *frame);
