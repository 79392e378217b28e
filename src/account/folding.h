/* Keeps memory flat when very many threads exit within one window, by summing them. */
#pragma once

#include "account/tally.h"

/*
 * The exited threads that did most keep a row of their own: this many, or fewer if their weights
 * would leave no room for those of later threads.
 */
#define EXITED_THREADS_KEPT 5000
#define EXITED_WEIGHTS_KEPT (MAX_WEIGHTS / 4)
#define MIN_EXITED_THREADS_KEPT 500
/* With a profile, a main thread counts as this many rows, for the memory of its process. */
#define ROWS_PER_PROFILED_PROCESS 4

/* Does nothing until there are twice as many threads or weights. Call it between segments. */
void folding_apply(struct tally *tally);
