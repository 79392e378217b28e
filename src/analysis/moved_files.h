/* Finds the files of one run in another, though the code was installed elsewhere. */
#pragma once

#include <glib.h>

#include "model/stacks.h"

/* Maps each path of `before` that moved to its path in `after`. Borrows the strings of both. */
GHashTable *moved_files_match(const struct stack_table *before, const struct stack_table *after);
