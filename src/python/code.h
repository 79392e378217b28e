/* What gilscope keeps of a code object, which may be long gone. */
#pragma once

#include "abi/stack.h"
#include "python/python.h"
#include "python/qualnames.h"

struct python_code {
	struct code_header header;
	char *name; /* valid UTF-8, or nullptr if it could not be read */
	char *file; /* likewise */
	GBytes *line_table;
	bool completed;
	uint32_t generation; /* for its owner: when it was last defined */
	int32_t last_offset; /* with last_line, saves searching a long table for each new stack */
	int last_line;
};

/* From an EVENT_CODE record. nullptr if it is malformed. */
struct python_code *python_code_parse(const void *record, size_t size);
void python_code_free(struct python_code *code);

/* How much memory it takes. */
size_t python_code_bytes(const struct python_code *code);

/*
 * Fetches, once, what the record lacks: parts that were too long or paged out, and before 3.11 the
 * qualified name. `python` is nullptr if the process cannot be read.
 */
void python_code_complete(struct python_code *code, const struct python *python,
			  struct qualnames *qualnames);

/* `offset` is as in struct python_frame. 0 if the line is unknown. */
int python_code_line(struct python_code *code, int32_t offset);
