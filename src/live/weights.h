/* Each thread's weights by stack, gathered from the kernel's map, the ring and snapshots. */
#pragma once

#include "live/registry.h"

struct stack_weight {
	struct weight_key key;
	struct weight in_kernel;  /* the map's running total */
	struct weight delivered;  /* all that is no longer in the kernel */
	struct weight unfinished; /* the cycle in progress at the last snapshot */
	struct weight reported;
};

/* Finds the entry, or makes it. */
struct stack_weight *weights_entry(struct traced_thread *thread, const struct weight_key *key);

void weight_add(struct weight *sum, const struct weight *part);

/* Takes in the cycle that a snapshot found in progress, in place of the last snapshot's. */
void weights_note_open_cycle(struct traced_thread *thread, const struct cycle *cycle);

/* What no report has shown yet, which then counts as shown. */
struct weight weights_take(struct stack_weight *entry);

/* Moves an exited thread's unreported weights into a row that sums many. */
void weights_fold(struct traced_thread *row, struct traced_thread *thread);
