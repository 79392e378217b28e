/*
 * Finds where a thread keeps its own thread state even while it is without the GIL: under a
 * pthread key up to 3.14, and in a thread-local variable from 3.15.
 */
#include <errno.h>

#include "python/runtime.h"
#include "python/tls_getter.h"

#define SAMPLED_THREADS 32
#define MAX_KEYS 1024
#define MAX_MODULES 1024
#define MAX_TLS_WORDS 512
#define MAX_OCCURRENCES 8
#define STATIC_TLS_REACH 4096

static int path_by_key(struct python *python)
{
	struct tstate_path *path = &python->runtime.tstate_path;
	int32_t values = python->runtime.thread_id_offset + python->libc->key_values;
	struct {
		int32_t is_initialized;
		uint32_t number;
	} key;

	if (process_read(python->process,
			 python->symbols.runtime + python->offsets.runtime_tstate_key, &key,
			 sizeof(key)) ||
	    key.is_initialized != 1 || key.number >= MAX_KEYS)
		return -EINVAL;

	int32_t block = (int32_t)key.number / GLIBC_KEYS_PER_BLOCK;
	int32_t in_block = (int32_t)key.number % GLIBC_KEYS_PER_BLOCK * GLIBC_KEY_SIZE + 8;

	if (python->libc->is_musl)
		*path = (struct tstate_path){{values, (int32_t)key.number * 8}, 2};
	else if (block == 0)
		*path = (struct tstate_path){{values + in_block}, 1};
	else
		*path = (struct tstate_path){{values + GLIBC_KEY_BLOCK_SIZE + block * 8, in_block},
					     2};
	return 0;
}

/* Where in a block of thread-local variables the thread state's address occurs. */
struct occurrences {
	uint64_t block;
	int32_t offsets[MAX_OCCURRENCES];
	int count;
};

static struct occurrences search_block(const struct python *python, uint64_t block, size_t size,
				       uint64_t tstate)
{
	int count = (int)MIN(size / sizeof(uint64_t), MAX_TLS_WORDS);
	struct occurrences found = {.block = block};
	uint64_t words[MAX_TLS_WORDS] = {};
	size_t first = MIN(count * sizeof(*words), sizeof(words) - block % sizeof(words));

	/* The range is within two pages, of which either may be unmapped. */
	(void)process_read(python->process, block, words, first);
	(void)process_read(python->process, block + first, (char *)words + first,
			   count * sizeof(*words) - first);
	for (int i = 0; i < count && found.count < MAX_OCCURRENCES; i++)
		if (words[i] == tstate)
			found.offsets[found.count++] = i * (int)sizeof(*words);
	return found;
}

/* Returns the number of CPython's module in libc's table, or 0. */
static int search_modules(const struct python *python, uint64_t thread_pointer, uint64_t tstate,
			  struct occurrences *best)
{
	const struct libc *libc = python->libc;
	uint64_t entry_size = libc->module_entry_size;
	uint64_t table = python_read_pointer(python, thread_pointer + libc->module_table);
	uint64_t count = python_read_pointer(python, table - (libc->is_musl ? 0 : entry_size));
	int best_module = 0;

	for (int module = 1; module <= (int)MIN(count, MAX_MODULES); module++) {
		uint64_t block = python_read_pointer(python, table + module * entry_size);
		struct occurrences found =
			search_block(python, block, python->symbols.tls_size, tstate);

		/* A search of a small block can run into CPython's, so the lowest offset wins. */
		if (found.count && (!best_module || found.offsets[0] < best->offsets[0])) {
			*best = found;
			best_module = module;
		}
	}
	return best_module;
}

/* The one occurrence that `origin` plus an offset in the getter leads to, or -EAGAIN. */
static int32_t match_getter(const GArray *used, const struct occurrences *seen, uint64_t origin)
{
	int32_t match = -EAGAIN;

	for (int i = 0; i < seen->count; i++) {
		for (guint j = 0; j < used->len; j++) {
			if (origin + g_array_index(used, int64_t, j) !=
			    seen->block + seen->offsets[i])
				continue;
			if (match >= 0 && match != seen->offsets[i])
				return -EAGAIN;
			match = seen->offsets[i];
		}
	}
	return match;
}

/*
 * While a thread runs Python, a second variable holds its state too, and link-time optimisation
 * puts the two in any order. We want the one that PyGILState_GetThisThreadState() returns. Where
 * its code does not tell, a later look at a thread that is without the GIL will.
 */
static int32_t choose_variable(const struct python *python, const struct occurrences *seen,
			       uint64_t thread_pointer)
{
	const struct elf_range *getter = &python->symbols.tstate_getter;
	g_autoptr(GArray) used = nullptr;
	int32_t offset;

	if (seen->count <= 1)
		return seen->count ? seen->offsets[0] : -ENOENT;
	used = tls_getter_offsets(python->process, getter->address, getter->size);
	offset = match_getter(used, seen, thread_pointer);
	return offset >= 0 ? offset : match_getter(used, seen, seen->block);
}

static int path_by_variable(struct python *python, uint64_t thread_pointer, uint64_t tstate)
{
	const struct libc *libc = python->libc;
	struct tstate_path *path = &python->runtime.tstate_path;
	uint64_t nearby =
		thread_pointer - (python->runtime.thread_id_offset ? 0 : STATIC_TLS_REACH);
	struct occurrences seen = {};
	int module = search_modules(python, thread_pointer, tstate, &seen);
	int32_t offset;

	/*
	 * With TLS descriptors, dlopen() uses spare room by the thread pointer and skips the table.
	 */
	if (!module)
		seen = search_block(python, nearby, STATIC_TLS_REACH, tstate);
	offset = choose_variable(python, &seen, thread_pointer);
	if (offset < 0)
		return offset;
	/* glibc's first module is loaded at start, so it too lies at a fixed distance. */
	if (!module || (module == 1 && !libc->is_musl))
		*path = (struct tstate_path){{(int32_t)(seen.block + offset - thread_pointer)}, 1};
	else
		*path = (struct tstate_path){
			{libc->module_table, module * libc->module_entry_size, offset}, 3};
	return 0;
}

static int path_from_thread(struct python *python, const struct python_tstate *tstate)
{
	int32_t *id_offset = &python->runtime.thread_id_offset;
	int error =
		libc_thread_id_offset(python->libc, python->process, tstate->thread_id, id_offset);
	uint64_t thread_pointer = tstate->thread_id - *id_offset;

	if (error)
		return error;
	error = python->offsets.runtime_tstate_key == NO_FIELD
			? path_by_variable(python, thread_pointer, tstate->address)
			: path_by_key(python);
	if (error)
		return error;
	return python_current_tstate(python, thread_pointer) == tstate->address ? 0 : -EINVAL;
}

/* Accepts the first path that gives some thread's state. Other threads may be starting, or gone. */
int python_find_tstate_path(struct python *python)
{
	g_autoptr(GArray) tstates = python_tstates(python, SAMPLED_THREADS);
	int result = tstates->len ? -EINVAL : -EAGAIN;

	for (guint i = tstates->len; i-- > 0;) {
		int error =
			path_from_thread(python, &g_array_index(tstates, struct python_tstate, i));

		if (!error)
			return 0;
		if (error == -EAGAIN)
			result = error;
	}
	return result;
}
