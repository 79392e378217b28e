/*
 * The processes and threads that a report tells apart. Each costs space in every flame graph, so
 * only the busiest have their own entry, and the others are summed.
 */
#pragma once

#include "analysis/flame_set.h"

#define MAX_OWNER_PROCESSES 64
#define MAX_OWNER_THREADS 256

enum owner_kind {
	OWNER_NO_THREAD, /* blame that no thread earned; the first entry of each process */
	OWNER_THREAD,
	OWNER_OTHER_THREADS,
	OWNER_OTHER_PROCESSES,
};

struct flame_owner {
	enum owner_kind kind;
	const struct process_report *process; /* nullptr for OWNER_OTHER_PROCESSES */
	unsigned process_owner;		      /* the index of the process's first entry */
	const struct thread_report *thread;   /* for OWNER_THREAD */
	struct thread_report sum;	      /* of its threads */
	uint64_t working_ns;
};

/* Borrows from the report. */
struct flame_owners {
	GArray *list; /* struct flame_owner, by process, busiest first */
	GHashTable *indexes;
	const struct waits *waits;
};

struct flame_owners *flame_owners_new(const struct report *report, const struct waits *waits);
void flame_owners_free(struct flame_owners *owners);

void flame_owners_add_row(const struct flame_owners *owners, struct flame_graph *graph,
			  const struct profile_row *row);
void flame_owners_add_view(const struct flame_owners *owners, struct flame_graph *graph,
			   const struct profile *profile, enum view view);

static inline const struct flame_owner *flame_owner(const struct flame_owners *owners,
						    unsigned index)
{
	return &g_array_index(owners->list, struct flame_owner, index);
}
