/* What was read of one thread, beyond what its struct dump_thread shows. */
#pragma once

#include "abi/states.h"
#include "python/python.h"
#include "target/tasks.h"

struct sleep_sample {
	enum activity reason; /* ACTIVITY_UNKNOWN if the system call says nothing */
	char *resource;	      /* a file or a child */
	uint64_t socket;      /* its inode, or 0 */
};

/* An array of these runs parallel to the threads of a struct dump_process. */
struct thread_sample {
	const struct python_thread *python; /* nullptr if it has no thread state */
	int inner_tid;			    /* in the process's own PID namespace */
	struct task_status status;
	struct sleep_sample sleep;
};
