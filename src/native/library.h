/* One ELF file with code in it, shared by all the images that map it. */
#pragma once

#include "native/sink.h"
#include "target/elf.h"

/* Every library in use, by the identity of its file. */
struct libraries;

struct library {
	struct libraries *owner;
	char *identity;
	unsigned references;
	struct elf_file *file;
	struct elf_file *debug_file; /* may be nullptr */
	uint32_t table;		     /* its id in the sink */
	uint32_t pages;		     /* how many the sink holds */
	GArray *rows;		     /* for library_rows() */
	struct symbols *symbols;     /* for library_symbol() */
	bool symbols_tried;
	size_t kept_bytes; /* in those two */
};

/* `sink` may be nullptr. Release every library before freeing the set. */
struct libraries *libraries_new(struct unwind_sink *sink);
void libraries_free(struct libraries *libraries);
uint64_t libraries_refused(const struct libraries *libraries);

/* Takes a reference, loading the table if the file is new. nullptr for anything but an ELF file. */
struct library *library_get(struct libraries *libraries, const struct process *process,
			    const struct mapping *mapping);
struct library *library_ref(struct library *library);
void library_unref(struct library *library);

/* The table, for unwinding in user space. */
const GArray *library_rows(struct library *library);

/* As symbols_find(). */
const char *library_symbol(struct library *library, uint64_t address);
