/* The separate file that holds a stripped library's symbols. */
#pragma once

#include "target/elf.h"

/* Looks in the target's root and then in ours. nullptr unless one has the same build id. */
struct elf_file *debug_file_open(const struct process *process, struct elf_file *file);
