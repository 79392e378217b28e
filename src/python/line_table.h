/* The three formats in which CPython maps bytecode to source lines. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct line_table {
	int minor; /* of the Python that wrote it */
	int first_line;
	const uint8_t *bytes;
	size_t size;
	bool is_cut; /* only its start is here */
};

/* `offset` is as in struct python_frame. Returns 0 for an instruction that has no line. */
int line_table_find(const struct line_table *table, int32_t offset);
