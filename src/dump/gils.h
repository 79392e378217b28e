/* Reads a process's GILs, and tells which threads hold them and which wait for them. */
#pragma once

#include "dump/sample.h"
#include "model/dump.h"

struct gils {
	const struct python *python;
	GArray *list; /* the main interpreter's first; empty if the process has none in use */
	GHashTable *queued_futexes; /* on musl, the index of the GIL that each one waits for */
};

void gils_init(struct gils *gils);
void gils_clear(struct gils *gils);

/* `pythons` is from python_threads(). Returns false if the GIL is disabled. */
bool gils_find(struct gils *gils, const struct python *python, const GArray *pythons);

/* Returns whether every GIL is as it was last read. No queue is longer than `thread_count`. */
bool gils_read(struct gils *gils, unsigned thread_count);

/* Sets the thread's role and GIL, and for a waiter its state, as of the last gils_read(). */
void gils_find_role(const struct gils *gils, const struct thread_sample *sample,
		    struct dump_thread *thread);

/* Whether a garbage collection is in progress in the interpreter of this thread state. */
bool gils_is_collecting(const struct gils *gils, uint64_t tstate);

/* Fills in the process's GILs from the roles of its threads. */
void gils_sum_up(const struct gils *gils, struct dump_process *process);
