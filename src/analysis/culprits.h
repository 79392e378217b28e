/* Names the function to blame for a stack, and sums profile rows by it. */
#pragma once

#include "analysis/origins.h"
#include "model/profile.h"

struct culprit {
	/* At the function's heaviest line. Native without Python frames, and nullptr without
	 * either.
	 */
	const struct frame *frame;
	const struct frame *inside; /* the library code that this line was running, or nullptr */
	const struct thread_report *thread; /* the heaviest */
	uint32_t stack;			    /* the heaviest at that line */
	uint64_t threads;
	uint64_t ns; /* 0 in an unused entry */
};

#define CULPRITS_KEPT 3

struct culprits {
	struct culprit top[CULPRITS_KEPT]; /* heaviest first */
	struct culprit unsampled;	   /* time whose code is not known, which is never ranked */
	uint64_t total_ns;		   /* all of it included */
};

/* The `frame`, `inside` and `stack` for one stack, judged alone. */
struct culprit culprits_of_stack(const struct origins *origins, uint32_t stack);

/* One function's rows. */
struct culprit_group {
	struct culprit culprit;
	GPtrArray *rows; /* const struct profile_row */
};

/* `rows` holds pointers to profile rows that have a thread. */
struct culprits culprits_rank(const struct origins *origins, const GPtrArray *rows);

/* A struct culprit_group for every function, heaviest first. Unsampled rows have no frame. */
GArray *culprits_group(const struct origins *origins, const GPtrArray *rows);

bool culprits_same_function(const struct frame *a, const struct frame *b);

/* A hash table whose keys are frames, or nullptr. All lines of a function are one key. */
GHashTable *culprits_function_table(GDestroyNotify free_value);

#define CALL_PATH_FRAMES 5

/* The user's frames from the entry point, such as a view or task, down to the culprit. */
struct call_path {
	const struct frame *frames[CALL_PATH_FRAMES]; /* outermost first */
	unsigned count;
	unsigned skipped; /* frames left out after the first */
	bool cut;	  /* the stack lacks its outer frames, so the entry point may be missing */
};

struct call_path culprits_call_path(const struct origins *origins, const struct culprit *culprit);
