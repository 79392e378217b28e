#include "resolve/loop_frames.h"

#include <string.h>

/* `path` is a directory such as "asyncio/", or a file in one. A frozen app's paths are relative. */
static bool is_in(const struct frame *frame, const char *path)
{
	for (const char *at = frame->file; (at = strstr(at, path)); at++)
		if (at == frame->file || at[-1] == '/')
			return true;
	return false;
}

/* Names are qualified by their class from 3.11, and before that where the class could be found. */
static bool is_named(const struct frame *frame, const char *name)
{
	const char *dot = strrchr(frame->function, '.');

	return !strcmp(dot ? dot + 1 : frame->function, name);
}

/* uvloop has no frame of its own, so its callbacks sit right on the function that started it. */
static bool runs_callback(const struct frame *caller, const struct frame *callee)
{
	if (is_in(caller, "asyncio/events.py"))
		return is_named(caller, "_run");
	return callee && is_named(caller, "run") &&
	       (is_in(caller, "asyncio/runners.py") || is_in(caller, "uvloop/__init__.py")) &&
	       !is_in(callee, "asyncio/") && !is_in(callee, "uvloop/");
}

static bool is_in_loop_library(const struct frame *frame)
{
	return is_in(frame, "asyncio/base_events.py") || is_in(frame, "asyncio/runners.py") ||
	       is_in(frame, "uvloop/") || is_in(frame, "trio/") || is_in(frame, "anyio/");
}

/* A thread never starts in gevent's code or in SQLAlchemy's, but their greenlets do. */
static enum loop_place place_of_root(const struct frame *root, const struct frame *leaf)
{
	if (is_in(root, "gevent/threadpool.py"))
		return LOOP_OUTSIDE;
	if (is_in(root, "gevent/hub.py") && is_in(leaf, "gevent/"))
		return LOOP_OUTSIDE;
	return is_in(root, "gevent/") || is_in(root, "sqlalchemy/") ? LOOP_IN_STEP : LOOP_UNMARKED;
}

enum loop_place loop_place_of(const struct stack_table *stacks, uint32_t stack)
{
	const struct frame *leaf = nullptr, *callee = nullptr;
	bool whole = true, in_loop_library = false;

	for (; stack != EMPTY_STACK; stack = stack_parent(stacks, stack)) {
		const struct frame *frame = stack_frame(stacks, stack);

		whole &= frame->label != LABEL_TRUNCATED && frame->label != LABEL_TORN;
		if (frame->kind != FRAME_PYTHON)
			continue;
		if (frame->coroutine || runs_callback(frame, callee))
			return LOOP_IN_STEP;
		in_loop_library |= is_in_loop_library(frame);
		leaf = leaf ?: frame;
		callee = frame;
	}
	if (!leaf || in_loop_library)
		return LOOP_OUTSIDE;
	return whole ? place_of_root(callee, leaf) : LOOP_UNMARKED;
}
