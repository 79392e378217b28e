/* The frame walker of the BPF side, run from user space on a process that is not paused. */
#pragma once

#include "abi/python.h"
#include "abi/stack.h"
#include "target/process.h"

struct python_walker;

/* Where the EVENT_CODE record of each code id goes, before the first walk that uses it returns. */
struct code_sink {
	bool (*has)(void *context, uint64_t id);
	void (*add)(void *context, const void *record, size_t size);
	void *context;
};

struct python_walker *python_walker_new(const struct code_sink *sink);
void python_walker_free(struct python_walker *walker);

/* The sink has lost codes, so later walks are to ask it about each again. */
void python_walker_forget(struct python_walker *walker);

/* Where to walk, and when. */
struct python_image {
	uint64_t id;
	const struct process *process;
	const struct python_layout *layout;
	uint64_t now;
};

/* Innermost first. The frames last until the next walk. */
struct python_stack {
	const struct python_frame *frames;
	size_t count;
	enum python_end end;
};

/* `since_ns` is since when the thread has been blocked, or 0. Later reads are not repeated. */
struct python_stack python_walker_walk(struct python_walker *walker,
				       const struct python_image *image, uint64_t tstate,
				       uint64_t since_ns);

/* Reads what BPF deferred of a stack: unread code objects, and all after PYTHON_UNREAD_FRAME. */
struct python_stack python_walker_finish(struct python_walker *walker,
					 const struct python_image *image,
					 const struct stack_header *header,
					 const struct python_frame *frames);
