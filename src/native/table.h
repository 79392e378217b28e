/* A library's unwind table: the rule for each address of its code. */
#pragma once

#include "abi/unwind.h"
#include "target/elf.h"

/* Takes UNWIND_PAGE_ROWS rows, or fewer at the table's end. Returns 0 or a negative errno. */
typedef int table_page_fn(void *context, const struct unwind_row *rows, unsigned count);

/* Hands over the rows in address order. Fails as `take` does, or with -E2BIG past a limit. */
int table_stream(struct elf_file *file, table_page_fn *take, void *context);

/* All of them as struct unwind_row, or nullptr past a limit. */
GArray *table_build(struct elf_file *file);
