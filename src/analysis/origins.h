/* Whose code a frame is, judged by the paths and calls in one table of stacks. */
#pragma once

#include <glib.h>

#include "analysis/dispatchers.h"

/* In order of how likely the user is to be able to change it. */
enum origin {
	ORIGIN_NOT_PYTHON, /* native and kernel frames, and labels */
	ORIGIN_GENERATED,  /* "<string>", a dataclass's methods, a launcher such as bin/gunicorn */
	ORIGIN_STANDARD_LIBRARY,
	ORIGIN_LIBRARY, /* a well-known package */
	ORIGIN_PACKAGE, /* any other package: a library, unless no better frame is on the stack */
	ORIGIN_USER,
};

struct origins;

/*
 * `apps` is nullptr or a nullptr-terminated list of packages, modules or directories, as --app
 * gives them. With any, no other code is the user's. Borrows `stacks`.
 */
struct origins *origins_new(const struct stack_table *stacks, const char *const *apps);
void origins_free(struct origins *origins);

/* Takes in the stacks that the table has gained since, in time proportional to their number. */
void origins_update(struct origins *origins);

const struct stack_table *origins_stacks(const struct origins *origins);

/* `frame` must be the table's own. */
enum origin origins_of(const struct origins *origins, const struct frame *frame);

/* These are of the innermost frame of a stack that is not empty. */
enum origin origins_at(const struct origins *origins, uint32_t stack);
const struct dispatcher *origins_dispatcher_at(const struct origins *origins, uint32_t stack);

/* The first of `apps` that names no file in the table, or nullptr. */
const char *origins_unmatched_app(const struct origins *origins);
