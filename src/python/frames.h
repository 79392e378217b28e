/* The contents of a thread's frames: their values, and the `with` blocks that they are in. */
#pragma once

#include "python/layout.h"
#include "python/objects.h"

struct frame_reader {
	struct python_heap *heap;
	const struct python_offsets *offsets;
};

/* The addresses of a thread's frames as uint64_t, innermost first. */
GArray *frames_list(const struct frame_reader *reader, uint64_t tstate);

/* The frame of a suspended generator, or 0. */
uint64_t frames_of_generator(const struct frame_reader *reader, uint64_t generator);

/* Whether the frame runs a function of this unqualified name, from a file with this ending. */
bool frames_runs(const struct frame_reader *reader, uint64_t frame, const char *file,
		 const char *function);

/* Where a name is in co_names, which lists attributes in order of first use. -1 if it is not. */
int frames_name_index(const struct frame_reader *reader, uint64_t frame, const char *name);

/* The first local variable, which is `self` in a method. */
uint64_t frames_self(const struct frame_reader *reader, uint64_t frame);

/*
 * Every slot of the value stack as uint64_t, with a bound method replaced by its object. The slots
 * above the top of the stack are stale, so check each value against some other fact.
 */
GArray *frames_values(const struct frame_reader *reader, uint64_t frame);

/* The context managers that the frame has entered and not yet left, as uint64_t. None is stale. */
GArray *frames_context_managers(const struct frame_reader *reader, uint64_t frame);
