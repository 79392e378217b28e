/* Thread.name, by way of sys.modules["threading"]._active. */
#include "base/clock.h"
#include "python/objects.h"
#include "python/runtime.h"

#define MAX_NAME_LENGTH 256
/* Real processes take milliseconds. Corrupt ones could multiply every limit by the others. */
#define MAX_CPU_NS 250000000

static bool is_late(uint64_t start_ns)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns > MAX_CPU_NS;
}

static bool is_os_thread(const struct python *python, uint64_t thread_id)
{
	uint64_t tstate =
		python_current_tstate(python, thread_id - python->runtime.thread_id_offset);

	return tstate &&
	       python_read_pointer(python, tstate + python->runtime.layout.tstate_thread_id) ==
		       thread_id;
}

/*
 * gevent and eventlet file the main thread under the id of its greenlet. Its thread state is the
 * oldest, and so the last in the list.
 */
static uint64_t main_thread_id(const struct python *python, uint64_t interpreter, uint64_t key)
{
	g_autoptr(GArray) tstates = nullptr;

	if (is_os_thread(python, key))
		return key;
	tstates = python_tstates(python, MAX_TSTATES);
	for (guint i = tstates->len; i--;)
		if (g_array_index(tstates, struct python_tstate, i).interpreter == interpreter)
			return g_array_index(tstates, struct python_tstate, i).thread_id;
	return key;
}

static void add_names(const struct python *python, struct python_heap *heap, uint64_t interpreter,
		      uint64_t start_ns, GHashTable *names)
{
	uint64_t modules = python_heap_word(heap, interpreter + python->offsets.interp_modules);
	uint64_t threading = python_dict_get(heap, modules, "threading");
	uint64_t main_thread = python_attribute(heap, threading, "_main_thread");
	g_autoptr(GArray) active =
		python_dict_items(heap, python_attribute(heap, threading, "_active"));

	for (guint i = 0; i < active->len && (i % 64 || !is_late(start_ns)); i++) {
		const struct python_item *item = &g_array_index(active, struct python_item, i);
		char *name = python_read_string(heap, python_attribute(heap, item->value, "_name"),
						MAX_NAME_LENGTH);
		/* The key is pthread_self() as an int, and an int of that size is its own hash. */
		uint64_t id = item->value == main_thread
				      ? main_thread_id(python, interpreter, item->hash)
				      : item->hash;
		uint64_t thread_pointer = id - python->runtime.thread_id_offset;

		if (name)
			g_hash_table_insert(names, GSIZE_TO_POINTER(thread_pointer), name);
	}
}

/* The main interpreter comes last, so its name for a thread wins. */
GHashTable *python_thread_names(struct python *python)
{
	GHashTable *names = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
	g_autoptr(GArray) interpreters = python_interpreters(python);
	struct python_heap *heap = python_heap_new(python);
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (guint i = 0; i < interpreters->len && !is_late(start_ns); i++)
		add_names(python, heap, g_array_index(interpreters, uint64_t, i), start_ns, names);
	python_heap_free(heap);
	return names;
}
