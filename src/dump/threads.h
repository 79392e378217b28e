/* Reads the threads of one process through /proc, with their waits, holders and deadlocks. */
#pragma once

#include "model/dump.h"
#include "native/native.h"
#include "python/python.h"

struct dump_detail {
	struct stack_table *stacks;
	struct native *native; /* nullptr for Python frames alone */
};

/*
 * Fills in all but the pid, version, child and `frozen`. `python` is nullptr unless it is ready to
 * be read. Without `detail` it skips Python's names, stacks and the reasons of sleeps, which locks
 * do not need.
 */
void dump_threads(struct dump_process *process, struct python *python,
		  const struct dump_detail *detail);
