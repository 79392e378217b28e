/* What the files of this directory share. Other parts use python.h and objects.h. */
#pragma once

#include "python/layout.h"
#include "python/libc.h"
#include "python/python.h"
#include "target/elf.h"

/* Where things are in an ELF file that holds CPython. An address of 0 means absent. */
struct python_symbols {
	uint64_t runtime;		/* _PyRuntime */
	uint64_t version;		/* Py_Version */
	uint64_t string_type;		/* PyUnicode_Type */
	uint64_t code_type;		/* PyCode_Type */
	struct elf_range tstate_getter; /* PyGILState_GetThisThreadState */
	struct elf_range zeroed;
	uint64_t tls_size;
	bool exports_functions; /* of CPython, and not just its data */
};

struct python {
	struct process *process;
	struct python_symbols symbols; /* with the load bias added */
	struct mapping code;	       /* of the file that holds CPython */
	char version[32];
	const struct libc *libc;
	struct python_offsets offsets;
	struct python_runtime runtime;
};

/* The pointer at an address, or 0 if it cannot be read. */
static inline uint64_t python_read_pointer(const struct python *python, uint64_t address)
{
	uint64_t value;

	return process_read(python->process, address, &value, sizeof(value)) ? 0 : value;
}

/* Fills in the version text and `build`. -ENOTSUP for an alpha or beta, -EAGAIN if not yet told. */
int python_read_version(struct python *python, const struct published_offsets *published,
			struct python_build *build);

/* Fills in the rest from `process` and `symbols`. Returns what python_find() does. */
int python_load(struct python *python);

#define MAX_TSTATES 65536

struct python_tstate {
	uint64_t address;
	uint64_t thread_id; /* pthread_self() */
	uint64_t interpreter;
};

/* Their addresses as uint64_t, the main interpreter last. */
GArray *python_interpreters(const struct python *python);

/* The gil_head that an interpreter uses, or 0. */
uint64_t python_interpreter_gil(const struct python *python, uint64_t interpreter);

/* Up to `limit` struct python_tstate, from every interpreter. */
GArray *python_tstates(const struct python *python, unsigned int limit);

/* Fills in tstate_path and thread_id_offset. -EAGAIN if it is too early to tell. */
int python_find_tstate_path(struct python *python);
