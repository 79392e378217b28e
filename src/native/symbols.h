/* The functions that an ELF file names. */
#pragma once

#include "target/elf.h"

struct symbols;

/* From the .symtab of `debug_file`, which may be nullptr, and the .symtab and .dynsym of `file`. */
struct symbols *symbols_load(struct elf_file *file, struct elf_file *debug_file);
void symbols_free(struct symbols *symbols);
size_t symbols_bytes(const struct symbols *symbols);

/* The mangled name of the function that holds `address`, or nullptr. Lent until the next call. */
const char *symbols_find(const struct symbols *symbols, uint64_t address);

/* The first function that starts at or after `address`. */
bool symbols_next(const struct symbols *symbols, uint64_t address, struct elf_range *function);

/* Whether a name is that of CPython's eval loop, or of a part split from it. */
bool symbols_is_eval_loop(const char *name);
