/* Sums profile rows by the function that its owner could change. */
#pragma once

#include "model/profile.h"

struct culprit {
	const struct frame *frame; /* at the function's heaviest line; NULL without Python frames */
	const struct frame *inside; /* the library code that this line was running, or NULL */
	const struct thread_report *thread; /* the heaviest */
	uint64_t threads;
	uint64_t ns; /* 0 in an unused entry */
};

#define CULPRITS_KEPT 3

struct culprits {
	struct culprit top[CULPRITS_KEPT]; /* heaviest first */
	struct culprit unsampled;	   /* time whose code is not known, which is never ranked */
	uint64_t total_ns;		   /* all of it included */
};

/* `rows` holds pointers to profile rows that have a thread. */
struct culprits culprits_rank(const struct stack_table *stacks, const GPtrArray *rows);

/* The part of a library's path that an import would name, such as "json/decoder.py"; else all. */
const char *culprits_module_path(const char *file);
