#pragma once

#include "model/dump.h"
#include "python/python.h"

/* Fills in the comm, threads and GILs. `python` is NULL unless it is ready to be read. */
void dump_threads(struct dump_process *process, struct python *python, struct stack_table *stacks);
