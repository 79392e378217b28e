/* An untrusted 64-bit little-endian ELF file. It is never mapped, so truncating it is harmless. */
#pragma once

#include <libelf.h>

#include "target/process.h"

struct elf_file;

/* Addresses here are those in the file: add the load bias to get the target's. */
struct elf_range {
	uint64_t address;
	uint64_t size;
};

/* Takes over `fd`, also on failure. -ENOEXEC if it is not such a file. */
[[nodiscard]] int elf_file_open(int fd, struct elf_file **file);
[[nodiscard]] int elf_file_open_mapping(const struct process *process,
					const struct mapping *mapping, struct elf_file **file);
void elf_file_close(struct elf_file *file);

/* Both still belong to `file`. The handle is nullptr if libelf rejects the section headers. */
int elf_file_descriptor(const struct elf_file *file);
Elf *elf_file_handle(struct elf_file *file);

/* The first program header of a type, such as PT_TLS, or nullptr. */
const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);

/* The largest part of a segment that starts as zeroes: .bss. Empty if there is none. */
struct elf_range elf_file_zeroed_range(const struct elf_file *file);

int elf_file_address_to_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);

/* From an address to the end of what the file has of its segment; 0 if it is in none. */
uint64_t elf_file_bytes_from(const struct elf_file *file, uint64_t address);

/* What was added to the file's addresses in a process that has this mapping of it. */
int elf_file_load_bias(const struct elf_file *file, const struct mapping *mapping, uint64_t *bias);

/* Reads all of `size` bytes at an address, or fails. */
[[nodiscard]] int elf_file_read(const struct elf_file *file, uint64_t address, void *buffer,
				size_t size);

/* The default version of a symbol that the file exports. Needs no section headers. */
int elf_file_dynamic_symbol(const struct elf_file *file, const char *name,
			    struct elf_range *symbol);

/* A symbol from .symtab, which stripping removes. This reads the whole table. */
int elf_file_static_symbol(struct elf_file *file, const char *name, struct elf_range *symbol);

int elf_file_section(struct elf_file *file, const char *name, struct elf_range *section);

/* In hexadecimal, or nullptr. The caller frees it. */
char *elf_file_build_id(struct elf_file *file);
