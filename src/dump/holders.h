/* Who holds what each thread waits for, and the cycles that those waits form. */
#pragma once

#include "dump/sample.h"
#include "model/dump.h"

/*
 * Sets the lock, the holder and `endless` in each thread's wait. The GILs must be summed up.
 * `python` and `pythons`, its python_threads(), are nullptr unless it is ready to be read.
 */
void holders_find(struct dump_process *process, const GArray *samples, const struct process *memory,
		  const struct python *python, const GArray *pythons);

/*
 * Numbers the cycles of endless waits from 1, and returns how many there are. Unless `eligible` is
 * nullptr, it says for each thread whether it may be in one.
 */
unsigned holders_mark_cycles(struct dump_process *process, const bool *eligible);
