/* The interpreters' lists of thread states. They change while we read, and may be corrupt. */
#include <string.h>

#include "python/runtime.h"

#define MAX_INTERPRETERS 1024
#define MAX_TSTATE_PREFIX 512
#define WALK_ATTEMPTS 3

GArray *python_interpreters(const struct python *python)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
	GArray *interpreters = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	uint64_t link = python->symbols.runtime + python->offsets.runtime_interpreters;
	uint64_t interpreter;

	while (interpreters->len < MAX_INTERPRETERS &&
	       (interpreter = python_read_pointer(python, link)) &&
	       g_hash_table_add(seen, GSIZE_TO_POINTER(interpreter))) {
		g_array_append_val(interpreters, interpreter);
		link = interpreter + python->offsets.interp_next;
	}
	return interpreters;
}

uint64_t python_interpreter_gil(const struct python *python, uint64_t interpreter)
{
	const struct python_offsets *offsets = &python->offsets;
	uint64_t gil = offsets->interp_gil == NO_FIELD
			       ? python->symbols.runtime + offsets->runtime_gil
			       : python_read_pointer(python, interpreter + offsets->interp_gil);

	return gil ? gil + offsets->event.gil_head : 0;
}

static uint64_t word_at(const char *bytes, size_t offset)
{
	uint64_t word;

	memcpy(&word, bytes + offset, sizeof(word));
	return word;
}

/* Returns false if the walk ran into a thread state that was freed under it. */
static bool append_tstates(const struct python *python, uint64_t interpreter, unsigned int limit,
			   GArray *tstates)
{
	const struct python_offsets *offsets = &python->offsets;
	const struct python_layout *layout = &offsets->event;
	size_t size =
		MAX(offsets->tstate_next, MAX(layout->tstate_interp, layout->tstate_thread_id)) +
		sizeof(uint64_t);
	g_autoptr(GHashTable) seen = g_hash_table_new(nullptr, nullptr);
	uint64_t address = python_read_pointer(python, interpreter + offsets->interp_threads);
	char bytes[MAX_TSTATE_PREFIX];

	while (address && tstates->len < limit) {
		struct python_tstate tstate = {.address = address, .interpreter = interpreter};

		if (size > sizeof(bytes) || !g_hash_table_add(seen, GSIZE_TO_POINTER(address)) ||
		    process_read(python->process, address, bytes, size) ||
		    word_at(bytes, layout->tstate_interp) != interpreter)
			return false;
		tstate.thread_id = word_at(bytes, layout->tstate_thread_id);
		g_array_append_val(tstates, tstate);
		address = word_at(bytes, offsets->tstate_next);
	}
	return true;
}

GArray *python_tstates(const struct python *python, unsigned int limit)
{
	g_autoptr(GArray) interpreters = python_interpreters(python);
	GArray *tstates = g_array_new(FALSE, FALSE, sizeof(struct python_tstate));
	int retries = WALK_ATTEMPTS - 1;

	for (guint i = 0; i < interpreters->len; i++) {
		uint64_t interpreter = g_array_index(interpreters, uint64_t, i);
		guint length = tstates->len;

		while (!append_tstates(python, interpreter, limit, tstates) && retries-- > 0)
			g_array_set_size(tstates, length);
	}
	return tstates;
}

uint64_t python_current_tstate(const struct python *python, uint64_t thread_pointer)
{
	const struct tstate_path *path = &python->runtime.tstate_path;
	uint64_t word = thread_pointer;

	for (uint32_t step = 0; word && step < path->depth; step++)
		word = python_read_pointer(python, word + path->offsets[step]);
	return word;
}

/* Reads libc's copy of the tid: CPython's native_thread_id is missing or stale in some versions. */
static int read_inner_tid(const struct python *python, uint64_t thread_id)
{
	int32_t tid = (int32_t)python_read_pointer(python, thread_id + python->libc->tid);

	return MAX(tid, 0);
}

GArray *python_threads(const struct python *python)
{
	g_autoptr(GArray) tstates = python_tstates(python, MAX_TSTATES);
	GArray *threads = g_array_new(FALSE, FALSE, sizeof(struct python_thread));
	uint64_t interpreter = 0, gil = 0;
	struct gil_head head = {};

	for (guint i = 0; i < tstates->len; i++) {
		const struct python_tstate *tstate =
			&g_array_index(tstates, struct python_tstate, i);
		struct python_thread thread = {
			.thread_pointer = tstate->thread_id - python->runtime.thread_id_offset,
			.tstate = tstate->address,
		};

		/* A thread has a state in each interpreter that it has entered. */
		if (python_current_tstate(python, thread.thread_pointer) != tstate->address)
			continue;
		if (tstate->interpreter != interpreter) {
			interpreter = tstate->interpreter;
			gil = python_interpreter_gil(python, interpreter);
			if (process_read(python->process, gil, &head, sizeof(head)))
				head.locked = 0;
		}
		thread.gil = gil;
		thread.holds_gil = gil_is_held_by(&head, tstate->address);
		thread.inner_tid = read_inner_tid(python, tstate->thread_id);
		g_array_append_val(threads, thread);
	}
	return threads;
}
