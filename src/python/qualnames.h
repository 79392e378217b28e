/* Qualified names for CPython 3.8 to 3.10, whose code objects have only plain ones. */
#pragma once

#include "python/python.h"

/* What identifies a function in any process. */
struct code_place {
	const char *name;
	const char *file;
	int first_line;
};

struct qualnames;
struct qualnames *qualnames_new(void);
void qualnames_free(struct qualnames *qualnames);

/*
 * Such as "Class.method", or nullptr. A place that is not known yet is looked for among the
 * functions and classes in the dict `globals`, unless `python` is nullptr. The name lasts until the
 * next call.
 */
const char *qualnames_find(struct qualnames *qualnames, const struct code_place *place,
			   const struct python *python, uint64_t globals);
