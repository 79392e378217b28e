/* The files that `record` writes, and their formats. */
#pragma once

#include "live/session.h"
#include "report/gecko.h"

struct format;

struct outputs {
	enum view view;
	struct timeline_options timeline_options;
	GArray *files;
	struct timeline *timeline; /* only if a file needs one */
};

/* Each returns NULL if there is no such format. */
const struct format *outputs_format_named(const char *name);
const struct format *outputs_format_of(const char *path);

void outputs_add_file(struct outputs *outputs, const char *path, const struct format *format);

/* Opens the files, and asks the session for what they need. These report their own failures. */
int outputs_open(struct outputs *outputs, struct session_options *options);
int outputs_write(struct outputs *outputs, const struct profile *profile,
		  struct stack_table *stacks);

void outputs_clear(struct outputs *outputs);
