/* Looks for interpreters in processes that are not being traced. */
#pragma once

#include "python/python.h"

/* Returns what python_find() does. */
int search_process(struct python_finder *finder, int pid, struct python **python);

/* Returns the pid of the nearest descendant that is Python and sets `python`, or returns 0. */
int search_descendants(struct python_finder *finder, int pid, struct python **python);
